"""The errors that apnet raises itself."""

OUT_OF_STEP = (
    "The APs fell out of step: a receiver or fusion rule must make the same requests at every AP,"
    " of the same shapes and for the same frames, whatever its data."
)


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, and is shown without a traceback.

    >>> import apnet
    >>> apnet.simulate(antenas=4)
    Traceback (most recent call last):
    apnet.errors.InputError: There is no setting 'antenas'; did you mean antennas?
    """


class ApError(RuntimeError):
    """An AP's code raised the exception that this one is chained to."""
