from object_library import all_lorentz, Lorentz

FFVL = Lorentz(name='FFVL', spins=[2, 2, 3], structure='Gamma(3,2,-1)*ProjM(-1,1)')
FFVR = Lorentz(name='FFVR', spins=[2, 2, 3], structure='Gamma(3,2,-1)*ProjP(-1,1)')
FFS = Lorentz(name='FFS', spins=[2, 2, 1], structure='Identity(2,1)')
VVS = Lorentz(name='VVS', spins=[3, 3, 1], structure='Metric(1,2)')
VVSeven = Lorentz(name='VVSeven', spins=[3, 3, 1], structure='P(-1,1)*P(-1,2)*Metric(1,2) - P(2,1)*P(1,2)')
VVSodd = Lorentz(name='VVSodd', spins=[3, 3, 1], structure='Epsilon(-1,1,-2,2)*P(-1,1)*P(-2,2)')
