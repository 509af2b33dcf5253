"""The limit on the energy of an impact. Newton's restitution with Coulomb friction can otherwise add some."""

from butfor.compiled.kernels import routine


@routine
def impulse_share(loss: float, gain: float, cancel_lossless: bool) -> float:
    """The largest share, from 0 to 1, of an island's impulses that adds no kinetic energy.

    Let M be the mass matrix, v the velocity without the impulses, and dv what they add to it. Scaled by s, they change
    the energy by s (s gain - 2 loss) / 2, which is zero at s = 2 loss / gain.

    Args:
        loss: -dvᵀ M v.
        gain: dvᵀ M dv. Both may be given times the same positive factor.
        cancel_lossless: What becomes of impulses of which any share adds energy (loss <= 0). If true they are
            cancelled, and otherwise kept whole.
    """
    if not (gain > 0 and 2 * loss < gain):
        return 1.0
    if loss > 0:
        return 2 * loss / gain
    return 0.0 if cancel_lossless else 1.0
