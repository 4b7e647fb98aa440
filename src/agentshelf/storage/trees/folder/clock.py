"""How far the times that a disk gives its files can be trusted. All are in nanoseconds."""

SECOND = 10**9


def is_coarse(time: int) -> bool:
    """Whether a file's time is from one of the disks that keep times to two seconds."""
    return time % (SECOND // 100) == 0


def is_settled(time: int, now: int) -> bool:
    """Whether a further change would show in a file's time. One within the same tick of the disk's clock would not."""
    tick = 2 * SECOND if is_coarse(time) else SECOND // 20
    return abs(now - time) >= tick
