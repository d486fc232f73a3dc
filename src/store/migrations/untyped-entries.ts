import type { Json } from '../../core/json.ts';
import type { JournalEntry, StepChange } from '../journal/entries.ts';
import { Path } from '../journal/path.ts';

/** A journal entry of formats 1 and 2. It had no kind: a suffix on its path, such as `#ask`, said what it was about. */
export interface UntypedEntry {
  kind?: undefined;
  path: string;
  status: StepChange['status'] | 'forgotten';
  input?: Json;
  output?: Json;
  until?: number;
  ask?: string;
  at: number;
}

/**
 * What an untyped entry says, as entries of today. Journals are converted as they are read and not when the store is
 * opened, since they can be many gigabytes and most are never read again.
 */
export function typedEntriesOf(entry: UntypedEntry): JournalEntry<Json>[] {
  const [text = '', suffix] = entry.path.split('#');
  const { status, input = null, output = null, until = 0 } = entry;
  if (text === '') return [{ kind: suffix === 'input' ? 'input' : 'output', value: output }];
  const path = Path.parse(text);
  if (suffix === undefined) return [{ ...entry, kind: 'step', path } as JournalEntry<Json>];

  const [, ask, round] = /^(ask|unknown)(\d*)$/.exec(suffix) ?? [];
  if (ask) {
    const key = { path, purpose: ask === 'ask' ? 'approval' : 'doubt', round: Number(round || 1) } as const;
    if (status === 'waiting') return [{ kind: 'ask_raised', id: entry.ask as string, ...key }];
    return [status === 'forgotten' ? { kind: 'ask_dropped', ...key } : { kind: 'ask_answered', value: output, ...key }];
  }

  const note = (name: string, kept: Json): JournalEntry<Json> => ({ kind: 'note', path, name, kept });
  if (status === 'forgotten') return [{ kind: 'note_dropped', path, name: suffix }];
  if (suffix === 'deadline') return [note('deadline', until)];
  if (suffix === 'asked') return [note('requested', input)];
  if (suffix !== 'pause') return [note(suffix, output)];
  if (status !== 'waiting') return [{ kind: 'note_dropped', path, name: 'paused_until' }];
  return [note('paused_until', until), ...(entry.output === undefined ? [] : [note('pause_state', output)])];
}
