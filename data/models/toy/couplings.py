from object_library import all_couplings, Coupling
from function_library import complexconjugate

GC_g = Coupling(name='GC_g', value='-G', order={'QCD': 1})
GC_ig = Coupling(name='GC_ig', value='complex(0,1)*G', order={'QCD': 1})
GC_z = Coupling(name='GC_z', value='complex(0,1)*gZ', order={'QED': 1})
GC_zl = Coupling(name='GC_zl', value='complex(0,1)*gZ/3.', order={'QED': 1})
GC_y = Coupling(name='GC_y', value='complex(0,1)*yuk', order={'QED': 1})
GC_yc = Coupling(name='GC_yc', value='complex(0,1)*complexconjugate(yuk)', order={'QED': 1})
GC_d = Coupling(name='GC_d', value='cD*G/Lambda', order={'NP': 1})
GC_e = Coupling(name='GC_e', value='complex(0,1)*cD/Lambda', order={'NP': 1})
GC_s = Coupling(name='GC_s', value='complex(0,1)*gZ/Lambda', order={'QED': 1})
GC_4 = Coupling(name='GC_4', value='complex(0,1)*c4/Lambda**2', order={'NP': 1})
