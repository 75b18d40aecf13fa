// Plain numbers in a module without imports, so that the bundler puts them into the hot loops.

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;

/** The values that a scan returns instead of a position. */
export const NEEDS_MORE = -1;
export const MALFORMED = -2;

// An event's keys, as their letters in ASCII.
export const PH = 0x7068;
export const TS = 0x7473;
export const ID = 0x6964;
export const BP = 0x6270;
export const DUR = 0x647572;
export const PID = 0x706964;
export const TID = 0x746964;
export const CAT = 0x636174;
export const ID2 = 0x696432;
export const NAME = 0x6e616d65;
export const ARGS = 0x61726773;

export const MINUS = 0x2d;
export const POINT = 0x2e;
export const ZERO = 0x30;

// The places of an event's numbers in `TraceEvent.numbers`.
/** The whole and the fractional time are kept apart, since their sum may not fit a double. */
export const WHOLE_US = 0;
export const FRACTION_US = 1;
export const DURATION_US = 2;
/** A numeric id is stored as it is, and any other id as the negated number of its name. */
export const EVENT_ID = 3;
export const CORRELATION = 4;
export const MEMORY_BYTES = 5;
export const MEMORY_ADDRESS = 6;
export const MEMORY_DEVICE_TYPE = 7;
export const MEMORY_DEVICE_ID = 8;
export const MEMORY_ALLOCATED = 9;
export const MEMORY_RESERVED = 10;
export const NUMBER_COUNT = 11;

// What else a blank of a pattern may hold, beside one of those numbers.
export const UNUSED_NUMBER = -1;
export const UNUSED_TEXT = -2;
/** The event ends instead. */
export const NO_BLANK = -3;
