# The part of the Standard Model that q q~ > Z H, Z > mu+ mu-, H > b b~ needs at leading order, with
# two further HZZ couplings. It serves the tutorial on couplings.
from object_library import all_particles, Particle
import parameters as Param

d = Particle(pdg_code=1, name='d', antiname='d~', spin=2, color=3, mass=Param.ZERO, width=Param.ZERO, texname='d', antitexname='d~', charge=-1/3)
dbar = d.anti()
u = Particle(pdg_code=2, name='u', antiname='u~', spin=2, color=3, mass=Param.ZERO, width=Param.ZERO, texname='u', antitexname='u~', charge=2/3)
ubar = u.anti()
s = Particle(pdg_code=3, name='s', antiname='s~', spin=2, color=3, mass=Param.ZERO, width=Param.ZERO, texname='s', antitexname='s~', charge=-1/3)
sbar = s.anti()
c = Particle(pdg_code=4, name='c', antiname='c~', spin=2, color=3, mass=Param.ZERO, width=Param.ZERO, texname='c', antitexname='c~', charge=2/3)
cbar = c.anti()
b = Particle(pdg_code=5, name='b', antiname='b~', spin=2, color=3, mass=Param.MB, width=Param.ZERO, texname='b', antitexname='b~', charge=-1/3)
bbar = b.anti()
mu = Particle(pdg_code=13, name='mu-', antiname='mu+', spin=2, color=1, mass=Param.ZERO, width=Param.ZERO, texname='mu-', antitexname='mu+', charge=-1)
mubar = mu.anti()
g = Particle(pdg_code=21, name='g', antiname='g', spin=3, color=8, mass=Param.ZERO, width=Param.ZERO, texname='g', antitexname='g', charge=0)
Z = Particle(pdg_code=23, name='Z', antiname='Z', spin=3, color=1, mass=Param.MZ, width=Param.WZ, texname='Z', antitexname='Z', charge=0)
H = Particle(pdg_code=25, name='H', antiname='H', spin=1, color=1, mass=Param.MH, width=Param.WH, texname='H', antitexname='H', charge=0)
