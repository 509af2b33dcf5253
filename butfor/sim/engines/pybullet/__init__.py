"""The PyBullet engine: one Bullet world for each rollout.

Bullet has two kinds of body. A *rigid body* moves in maximal coordinates, and a *multibody* is a tree of links in joint
coordinates. A *Bullet body* is either, and has a `uid`. Plain *body* always means one of the scene's.

| to learn | read |
|---|---|
| what the scheduler calls, and how a fork is replayed | `engine`, `history` |
| what Python and compiled code know about a world | `world_records`, `topology` |
| how a world is built and changed | `changes`, `bullet_world`, `multibodies`, `collision_filter` |
| where to add a body property | `body_properties` |
| the order of a step | `stepping` |
| how Bullet's results are corrected at once | `energy`, `joint_limits`, `momentum`, `sleep` |
| how they are corrected one step late | `corrections`, `bounces`, `friction`, `rolling`, `coriolis` |
| what makes a rollout invalid | `overlaps`, `tunnelling`, `impacts` |
| how Bullet is called, and what is assumed of it | `c_interface`, `client_memory`, `struct_checks` |
"""
