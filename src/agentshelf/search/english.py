"""What recall knows of English, beyond its stemmer's rules."""

_STOP_WORDS = """
    a about also am an and any are as at be been being both but by can could d did do does doing for from had has
    have having he her hers him his how i if in into is it its ll m me might my of on or our ours re s shall she
    should so some t than that the their theirs them then there these they this those to us ve was we were what
    when where which while who whom whose why will with would you your yours
"""

# Each base form, then those that no rule leads back to it. Forms with a second meaning (left, rose) are not here.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found,
    fly flew flown, foot feet, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
    go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept,
    know knew known, lead led, learn learnt, lend lent, lose lost, make made, man men, mean meant, meet met,
    mouse mice, pay paid, ride rode ridden, rise risen, run ran, say said, see saw seen, seek sought, sell sold,
    send sent, shake shook shaken, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, swim swam swum, take took taken, teach taught, tell told,
    think thought, throw threw thrown, tooth teeth, understand understood, wake woke woken, wear wore worn,
    win won, woman women, write wrote written
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
