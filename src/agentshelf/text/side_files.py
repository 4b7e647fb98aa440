"""Files that systems, editors and sync tools leave beside a person's own. They are told by their names alone.

Each test takes a path with `/` between its folders, or a single name, in any letter case. It is true if the file or
any folder above it has such a name.
"""

import re

_SIDE_NAME = re.compile(
    r"""(?:\A|/)(?:
        \._[^/]* | \.ds_store | __macosx | \.appledouble | \.localized | icon\r     # macOS
      | \.spotlight-v100 | \.fseventsd | \.trashes | \.temporaryitems
      | \.[^/]+\.icloud                                     # iCloud's stand-in for a file that is not downloaded
      | (?:eh)?thumbs\.db | desktop\.ini | \$recycle\.bin | system\ volume\ information     # Windows
      | [^/]+[:\uf03a]zone\.identifier                      # Windows' mark on a download, as WSL shows it
      | \.directory | \.trash-\d+ | @eadir                  # Linux desktops, and Synology
      | ~\$[^/]+ | \.~lock\.[^/]+ | \.\#[^/]+ | \.[^/]+\.sw[op]     # The locks of Office, LibreOffice, Emacs and Vim
      | \.stversions | \.stfolder | [.~]syncthing[.~][^/]+  # Sync tools' old versions and unfinished downloads
      | \.dropbox | \.dropbox\.cache | \.sync/archive | \.tmp\.drive(?:down|up)load
    )(?:/|\Z)""",
    re.VERBOSE,
)
# This is seldom needed, so it is compiled at its first use and not at every start.
_CONFLICT_MARK = r"""
        \.sync-conflict-\d{8}                               # Syncthing
      | \([^/()]*(?:conflicted\ copy                        # Dropbox, Nextcloud, ownCloud and Obsidian Sync
          | in\ konflikt\ stehende\ kopie | copie\ en\ conflit | copia\ en\ conflicto | copia\ in\ conflitto
          | cópia\ em\ conflito | конфликтующая\ копия | 競合コピー | 冲突副本)
      | \((?:case|selective\ sync)\ conflict(?:\ \d+)?\)    # Dropbox
      | [_-]conflict-\d{4}-?\d\d-?\d\d[-t]\d                # Older ownCloud, and Cozy
      | \(sfconflict\  | \(\#\ edit\ conflict\  | \(conflict_on_\d      # Seafile, Proton Drive and Unison
      | [(\[]conflicted(?:\ \d+)?[)\]] | \ \[conflict(?:\ \d+)?\]       # pCloud and Google Drive
      | -\d{4}_[a-z]*conflict(?:_\d+)?(?:[./]|\Z)           # Synology Drive
      | \.conflict\d*(?:[./]|\Z)                            # Resilio and rclone
"""
# Most paths have none of these, and looking for them is several times quicker than the whole expression.
_CONFLICT_WORD = re.compile("confli|konflikt|конфликт|競合|冲突")


def is_side_file(path: str) -> bool:
    """Whether a system, editor or sync tool keeps this for itself, as with `._plan.md` or `.stversions/plan.md`."""
    return _SIDE_NAME.search(path.lower()) is not None


def is_conflict_copy(path: str) -> bool:
    """Whether a sync tool made this of two saves that clashed, as with `plan (conflicted copy 2026-03-01).md`.

    Such a file may hold a person's only copy of some work. The copies of iCloud and OneDrive are not found, since
    `plan 2.md` and `plan-laptop.md` are names that people choose too.
    """
    lower = path.lower()
    return _CONFLICT_WORD.search(lower) is not None and re.search(_CONFLICT_MARK, lower, re.VERBOSE) is not None
