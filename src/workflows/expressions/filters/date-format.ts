import type { DateTime } from 'luxon';

/** strftime's codes as Luxon's tokens: padded, and as they are with the `-` flag. */
const TOKENS: Record<string, [padded: string, bare?: string]> = {
  Y: ['yyyy'],
  y: ['yy'],
  m: ['MM', 'M'],
  B: ['MMMM'],
  b: ['MMM'],
  d: ['dd', 'd'],
  e: ['d'],
  j: ['ooo', 'o'],
  A: ['EEEE'],
  a: ['EEE'],
  u: ['E'],
  V: ['WW', 'W'],
  G: ['kkkk'],
  H: ['HH', 'H'],
  I: ['hh', 'h'],
  l: ['h'],
  M: ['mm', 'm'],
  S: ['ss', 's'],
  L: ['SSS'],
  p: ['a'],
  z: ['ZZZ'],
  ':z': ['ZZ'],
  Z: ['ZZZZ'],
  s: ['X'],
  F: ['yyyy-MM-dd'],
  T: ['HH:mm:ss'],
  R: ['HH:mm'],
  '%': ["'%'"],
};

/** Liquid's own formatter goes through the host's zone, and is an hour out near that zone's changes of the clock. */
export function formatDate(date: DateTime, format: string): string {
  if (!format.includes('%')) throw new Error(`the format "${format}" has no date code. Write one such as "%Y-%m-%d"`);
  return format.replace(/%(-?)(:z|.)/g, (code, flag: string, name: string) => {
    const tokens = TOKENS[name];
    if (!tokens) throw new Error(`${code} is not a date code. The codes are %${Object.keys(TOKENS).join(' %')}`);
    return date.toFormat((flag && tokens[1]) || tokens[0]);
  });
}
