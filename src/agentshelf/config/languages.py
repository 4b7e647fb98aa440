"""The languages that recall can stem: those of Snowball 3.1."""

_LANGUAGES = """
    arabic armenian basque catalan czech danish dutch english esperanto estonian finnish french german greek hindi
    hungarian indonesian irish italian lithuanian nepali norwegian persian polish portuguese romanian russian
    serbian sesotho spanish swedish tamil turkish yiddish
"""

LANGUAGES = tuple(_LANGUAGES.split())
