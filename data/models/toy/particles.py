# A model for tests, with one vertex of each kind that hepeff supports. It describes no physics.
from __future__ import division
from object_library import all_particles, Particle
import parameters as Param

g = Particle(pdg_code=21, name='g', antiname='g', spin=3, color=8, mass=Param.ZERO, width=Param.ZERO, texname='g', antitexname='g', charge=0, GhostNumber=0)
u = Particle(pdg_code=2, name='u', antiname='u~', spin=2, color=3, mass=Param.ZERO, width=Param.ZERO, texname='u', antitexname='u~', charge=2/3, GhostNumber=0)
ubar = u.anti()
t = Particle(pdg_code=6, name='t', antiname='t~', spin=2, color=3, mass=Param.MT, width=Param.WT, texname='t', antitexname='t~', charge=2/3, GhostNumber=0)
tbar = t.anti()
e = Particle(pdg_code=11, name='e-', antiname='e+', spin=2, color=1, mass=Param.ZERO, width=Param.ZERO, texname='e-', antitexname='e+', charge=-1, GhostNumber=0)
ebar = e.anti()
Zp = Particle(pdg_code=32, name='Zp', antiname='Zp', spin=3, color=1, mass=Param.MZp, width=Param.WZp, texname='Zp', antitexname='Zp', charge=0, GhostNumber=0)
s0 = Particle(pdg_code=45, name='s0', antiname='s0', spin=1, color=1, mass=Param.MS0, width=Param.WS0, texname='s0', antitexname='s0', charge=0, GhostNumber=0)
y = Particle(pdg_code=39, name='y', antiname='y', spin=5, color=1, mass=Param.MY, width=Param.WY, texname='y', antitexname='y', charge=0, GhostNumber=0)
chi = Particle(pdg_code=9000001, name='chi', antiname='chi', spin=2, color=1, mass=Param.MChi, width=Param.WChi, texname='chi', antitexname='chi', charge=0, GhostNumber=0)
go = Particle(pdg_code=9000002, name='go', antiname='go', spin=2, color=8, mass=Param.MGo, width=Param.WGo, texname='go', antitexname='go', charge=0, GhostNumber=0)
sq = Particle(pdg_code=9000003, name='sq', antiname='sq~', spin=1, color=3, mass=Param.MSq, width=Param.WSq, texname='sq', antitexname='sq~', charge=2/3, GhostNumber=0)
sqbar = sq.anti()
