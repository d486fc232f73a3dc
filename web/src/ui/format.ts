/** Turns a name such as `outcome_unknown` into "Outcome unknown". */
export function sentence(name: string): string {
  const words = name.replace(/[_.]/g, ' ');
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

const UNITS = [
  { name: 'day', short: 'd', ms: 86_400_000 },
  { name: 'hour', short: 'h', ms: 3_600_000 },
  { name: 'minute', short: 'min', ms: 60_000 },
  { name: 'second', short: 's', ms: 1_000 },
] as const;

export function duration(ms: number): string {
  const unit = UNITS.find((each) => ms >= each.ms);
  return unit ? `${Number((ms / unit.ms).toFixed(1))} ${unit.short}` : `${ms} ms`;
}

const RELATIVE = new Intl.RelativeTimeFormat('en');
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export function relativeTime(time: number, now: number): string {
  const unit = UNITS.find((each) => Math.abs(time - now) >= each.ms);
  if (!unit || unit.name === 'second') return time - now > 5_000 ? 'in under a minute' : 'just now';
  return RELATIVE.format(Math.round((time - now) / unit.ms), unit.name);
}

export function exactTime(time: number): string {
  return EXACT.format(time);
}
