"""The default engine: butfor's own stepping, over MuJoCo's collision detection and constraint solver.

A *tree* is one free body, or the movable bodies that live joints connect. An *island* is the trees that contacts
connect. Each island is solved alone, so nothing outside it enters its arithmetic.

| part | modules |
|---|---|
| the Python side | `engine`; `allocation` and `description` build its tables; `model` and `native` face MuJoCo |
| the data | `parameters` that a caller sets; `tables` of bodies, joints and contacts; the `workspace` that holds all |
| `start` and `change` | `editing` |
| `advance` | `stepping` and `island_step`, which give the order of a step: start reading there |
| finding contacts | `broad_phase`; `narrow_phase` over pairs of `geoms`, in a `contact_scratch`; `islands` |
| `refining` them | `first_touch`, `slabs` and `seams`, which work on `manifolds` and `hulls` |
| motion without constraints | `kinematics`, `dynamics`, `cholesky` |
| a step that is too long for an island | `splitting` |
| constraints | `law` of contact; `constraints` as rows of a `jacobian`; `solving`, in `rounds` |
| after the solver | `integration`, `conservation`, `rest` and `equilibrium`, `tunnelling`, `publishing` |

Units are SI. A vector is in the world frame unless its description says otherwise, and a body's position is its centre
of mass. "DOF" is a degree of freedom.

Numba builds each routine together with all that it calls, so one more layer above a large routine adds seconds to the
first run, and the largest are compiled apart and called by address. What is marked `inlined` is small and runs
for every body or row in every step.
"""
