"""How far the times that a disk gives its files can be trusted. All are in nanoseconds."""

SECOND = 10**9


def is_coarse(time: int) -> bool:
    """Whether a file's time is from one of the disks that keep times to two seconds."""
    return time % (SECOND // 100) == 0


def is_settled(time: int, now: int) -> bool:
    """Whether a further change would show in a file's time. One within the same tick of the disk's clock would not."""
    age = abs(now - time)
    return age >= 2 * SECOND or (age >= SECOND // 20 and not is_coarse(time))
