"""Works out which variables would give a hidden value back exactly. `model.visibility` is its one user.

Near a generic point, a value follows from others if its gradient, with respect to all that a learner does not know, is
a linear combination of theirs. `terms` and `operations` compute such gradients without rounding, `unrolling` does so
for a few frames of a scene under an arm, and `knowledge` and `search` find what must be left out. `start`
gives the state at frame 0, which is no generic point, and `ranges` finds the discrete values that bounds give away.
"""
