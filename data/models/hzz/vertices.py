from object_library import all_vertices, Vertex
import particles as P
import couplings as C
import lorentz as L

V_d = Vertex(name='V_d', particles=[P.dbar, P.d, P.Z], color=['Identity(1,2)'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_dL, (0, 1): C.GC_dR})
V_u = Vertex(name='V_u', particles=[P.ubar, P.u, P.Z], color=['Identity(1,2)'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_uL, (0, 1): C.GC_uR})
V_s = Vertex(name='V_s', particles=[P.sbar, P.s, P.Z], color=['Identity(1,2)'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_dL, (0, 1): C.GC_dR})
V_c = Vertex(name='V_c', particles=[P.cbar, P.c, P.Z], color=['Identity(1,2)'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_uL, (0, 1): C.GC_uR})
V_b = Vertex(name='V_b', particles=[P.bbar, P.b, P.Z], color=['Identity(1,2)'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_dL, (0, 1): C.GC_dR})
V_mu = Vertex(name='V_mu', particles=[P.mubar, P.mu, P.Z], color=['1'], lorentz=[L.FFVL, L.FFVR], couplings={(0, 0): C.GC_lL, (0, 1): C.GC_lR})
V_Hbb = Vertex(name='V_Hbb', particles=[P.bbar, P.b, P.H], color=['Identity(1,2)'], lorentz=[L.FFS], couplings={(0, 0): C.GC_Hbb})
V_HZZ = Vertex(name='V_HZZ', particles=[P.Z, P.Z, P.H], color=['1'], lorentz=[L.VVS, L.VVSeven, L.VVSodd], couplings={(0, 0): C.GC_HZZ, (0, 1): C.GC_even, (0, 2): C.GC_odd})
