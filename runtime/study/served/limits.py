"""What a served study allows. docs/studies.md states each. The link's own are in feedback/web/."""

# Of requests. An address is one computer, or all that are behind one router.
FORM_BYTES, LETTER_BYTES = 4000, 12  # of a form, and of each letter that its free text may have
FORM_SECONDS = 60.0
REQUEST_BURST, REQUESTS_A_SECOND = 200, 50
NEWCOMERS_AN_HOUR = 40
KNOWN_ADDRESSES = 10_000

# Of pages, in seconds.
DEAF_SECONDS = 1.0  # in which a new one takes no tap or key
PRESENT_SECONDS = 6.0  # since one called, which it does every two

# Of seats, in seconds.
MAX_WAITING = 100
ABSENT_SECONDS = 90.0  # a browser lets a hidden page call home once a minute
IDLE_SECONDS = 600.0
RESERVED_SECONDS = 15.0  # after a restart, for those who had a seat

# Of a participant's process, in seconds.
START_SECONDS, HUNG_SECONDS, SAVE_SECONDS = 120.0, 30.0, 20.0
MAX_CRASHES, STEADY_SECONDS = 3, 60.0  # in a row, each sooner than that, before they are told
