from object_library import all_vertices, Vertex
import particles as P
import couplings as C
import lorentz as L

V_1 = Vertex(name='V_1', particles=[P.g, P.g, P.g], color=['f(1,2,3)'], lorentz=[L.VVV], couplings={(0, 0): C.GC_g})
V_2 = Vertex(name='V_2', particles=[P.ubar, P.u, P.g], color=['T(3,2,1)'], lorentz=[L.FFV], couplings={(0, 0): C.GC_ig})
V_3 = Vertex(name='V_3', particles=[P.tbar, P.t, P.g], color=['T(3,2,1)'], lorentz=[L.FFV, L.FFVD, L.FFVE], couplings={(0, 0): C.GC_ig, (0, 1): C.GC_d, (0, 2): C.GC_e})
V_4 = Vertex(name='V_4', particles=[P.go, P.go, P.g], color=['f(1,2,3)'], lorentz=[L.FFV], couplings={(0, 0): C.GC_g})
V_5 = Vertex(name='V_5', particles=[P.g, P.sqbar, P.sq], color=['T(1,3,2)'], lorentz=[L.VSS], couplings={(0, 0): C.GC_ig})
V_6 = Vertex(name='V_6', particles=[P.ubar, P.chi, P.sq], color=['Identity(1,3)'], lorentz=[L.FFSL, L.FFSR], couplings={(0, 0): C.GC_y, (0, 1): C.GC_z})
V_7 = Vertex(name='V_7', particles=[P.chi, P.u, P.sqbar], color=['Identity(2,3)'], lorentz=[L.FFSL, L.FFSR], couplings={(0, 0): C.GC_z, (0, 1): C.GC_yc})
V_8 = Vertex(name='V_8', particles=[P.ubar, P.go, P.sq], color=['T(2,3,1)'], lorentz=[L.FFSR], couplings={(0, 0): C.GC_y})
V_9 = Vertex(name='V_9', particles=[P.go, P.u, P.sqbar], color=['T(1,2,3)'], lorentz=[L.FFSL], couplings={(0, 0): C.GC_yc})
V_10 = Vertex(name='V_10', particles=[P.chi, P.chi, P.Zp], color=['1'], lorentz=[L.FFVA], couplings={(0, 0): C.GC_z})
V_11 = Vertex(name='V_11', particles=[P.ebar, P.e, P.Zp], color=['1'], lorentz=[L.FFV, L.FFVL], couplings={(0, 0): C.GC_z, (0, 1): C.GC_zl})
V_12 = Vertex(name='V_12', particles=[P.ubar, P.u, P.Zp], color=['Identity(1,2)'], lorentz=[L.FFVL], couplings={(0, 0): C.GC_z})
V_13 = Vertex(name='V_13', particles=[P.tbar, P.t, P.s0], color=['Identity(1,2)'], lorentz=[L.FFSL, L.FFSR], couplings={(0, 0): C.GC_y, (0, 1): C.GC_yc})
V_14 = Vertex(name='V_14', particles=[P.Zp, P.Zp, P.s0], color=['1'], lorentz=[L.VVSE, L.VVSP], couplings={(0, 0): C.GC_s, (0, 1): C.GC_s})
V_15 = Vertex(name='V_15', particles=[P.ebar, P.e, P.y], color=['1'], lorentz=[L.FFT], couplings={(0, 0): C.GC_s})
V_16 = Vertex(name='V_16', particles=[P.Zp, P.Zp, P.y], color=['1'], lorentz=[L.VVT], couplings={(0, 0): C.GC_z})
V_17 = Vertex(name='V_17', particles=[P.ubar, P.u, P.tbar, P.t], color=['T(-1,2,1)*T(-1,4,3)', 'Identity(1,4)*Identity(2,3)'], lorentz=[L.FFFFV, L.FFFFX, L.FFFFT], couplings={(0, 0): C.GC_4, (1, 1): C.GC_4, (0, 2): C.GC_4})
V_18 = Vertex(name='V_18', particles=[P.ebar, P.e, P.ebar, P.e], color=['1'], lorentz=[L.FFFFV, L.FFFFX], couplings={(0, 0): C.GC_4, (0, 1): C.GC_4})
V_19 = Vertex(name='V_19', particles=[P.ubar, P.u, P.Zp, P.s0, P.s0], color=['Identity(1,2)'], lorentz=[L.FFVSS], couplings={(0, 0): C.GC_4})
V_19 = Vertex(name='V_19', particles=[P.go, P.go, P.Zp], color=['Identity(1,2)'], lorentz=[L.FFVA], couplings={(0, 0): C.GC_z})
V_20 = Vertex(name='V_20', particles=[P.tbar, P.t, P.g, P.g], color=['d(3,4,-1)*T(-1,2,1)'], lorentz=[L.FFVV], couplings={(0, 0): C.GC_e})
