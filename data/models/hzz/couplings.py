from object_library import all_couplings, Coupling

GC_uL = Coupling(name='GC_uL', value='complex(0,1)*gZ*(0.5 - 2*sw2/3)', order={'QED': 1})
GC_uR = Coupling(name='GC_uR', value='complex(0,1)*gZ*(-2*sw2/3)', order={'QED': 1})
GC_dL = Coupling(name='GC_dL', value='complex(0,1)*gZ*(-0.5 + sw2/3)', order={'QED': 1})
GC_dR = Coupling(name='GC_dR', value='complex(0,1)*gZ*sw2/3', order={'QED': 1})
GC_lL = Coupling(name='GC_lL', value='complex(0,1)*gZ*(-0.5 + sw2)', order={'QED': 1})
GC_lR = Coupling(name='GC_lR', value='complex(0,1)*gZ*sw2', order={'QED': 1})
GC_Hbb = Coupling(name='GC_Hbb', value='complex(0,1)*(-MB/vev)', order={'QED': 1})
GC_HZZ = Coupling(name='GC_HZZ', value='complex(0,1)*2*MZ**2/vev', order={'QED': 1})
GC_even = Coupling(name='GC_even', value='complex(0,1)*cZZ/Lambda', order={'NP': 1})
GC_odd = Coupling(name='GC_odd', value='complex(0,1)*cZZodd/Lambda', order={'NP': 1})
