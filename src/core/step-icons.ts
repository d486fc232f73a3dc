/** The icons that a kind of step can choose from. The web app has a picture for each. */
export const STEP_ICONS = [
  'bell',
  'bot',
  'braces',
  'clock',
  'code',
  'columns',
  'database',
  'file',
  'filter',
  'flag',
  'list',
  'plug',
  'question',
  'repeat',
  'shield',
  'sparkles',
  'split',
  'stop',
  'text',
  'timer',
  'workflow',
] as const;

export type StepIcon = (typeof STEP_ICONS)[number];
