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
