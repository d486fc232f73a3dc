import { isoTime } from '../core/clock.ts';
import { shortenable } from '../core/cuts.ts';
import { asText, isObject, type Json, type JsonObject } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import type { Infrastructure } from '../store/open.ts';
import { type Ask, actorLabel } from './ask.ts';
import { filesOfAsk } from './ask-files.ts';
import { rowCountOf } from './bulk-rows.ts';
import { countOfRows, type RowChange } from './row-change.ts';
import { factsOfFile, withFilesDescribed, withoutBase64 } from './shown-files.ts';
import { rowChangeOf } from './shown-row.ts';
import { titleOf } from './title.ts';
import type { Workplace } from './verdict.ts';

/** How many overwritten rows an entry of `pending_approvals` has. The ask itself has more. */
const PENDING_ROWS = 10;
const MAX_DISPLAY_FIELDS = 8;
const MAX_DISPLAY_CHARACTERS = 200;

export function askUrl(infra: Pick<Infrastructure, 'link'>, ask: Pick<Ask, 'id'>): string {
  return infra.link(`/asks/${ask.id}`);
}

/** Flattens the arguments into label and value pairs. Each entry of an object gets its own pair. */
export function argumentLines(values: JsonObject = {}): [string, Json][] {
  return Object.entries(values).flatMap(([key, value]): [string, Json][] =>
    isObject(value) && Object.keys(value).length > 0 && !factsOfFile(value)
      ? Object.entries(value).map(([name, item]) => [`${key}.${name}`, item ?? null])
      : [[key, value ?? null]],
  );
}

/** As `argumentLines`, for a person to read: each file is described. */
export function shownLines(values: JsonObject | undefined): [string, Json][] {
  return argumentLines(values).map(([label, value]) => [label, withFilesDescribed(value)]);
}

/** The arguments in a summary. The rows of a bulk write are counted, since a preview of their preview would miscount them. */
export function summaryLines(ask: Ask): [string, Json][] {
  const { arguments: values = {}, rows_key } = ask.content;
  const count = rowCountOf(ask);
  return shownLines(rows_key && count !== undefined ? { ...values, [rows_key]: countOfRows(count) } : values);
}

/** A value as one short line. It is shortened before it is written as text, since it may hold megabytes. */
function displayText(value: Json): string {
  return asText(shorten(value, MAX_DISPLAY_CHARACTERS));
}

/** What a view of the ask has as `shortened` when it does not show all of the arguments. */
function shortenedNote({ id }: Pick<Ask, 'id'>): string {
  return `Fetch the id "${id}#arguments" for the arguments in full.`;
}

/** The fields that replace a view's own where only a preview of the arguments is wanted, as in a list or a notice. */
export function argumentsPreview(ask: Ask, characters: number): { arguments?: JsonObject; shortened?: string } {
  const whole = ask.content.arguments;
  const shown = whole && shorten(withoutBase64(whole), characters);
  return {
    arguments: shown,
    shortened: shown === whole && !ask.content.packed_arguments ? undefined : shortenedNote(ask),
  };
}

/** The row that the ask would change. `isDirect` says that the reader is a person, who may see a private one. */
export function changeOf({ content }: Ask, isDirect: boolean, mostRows?: number): RowChange | undefined {
  if (!content.row || (content.row.isPrivate && !isDirect)) return undefined;
  const change = rowChangeOf(content.row, content.arguments);
  change.rows &&= change.rows.slice(0, mostRows);
  return shortenable(change, change.rows ? ['rows'] : ['before', 'after']);
}

function rowsView(ask: Ask): { count: number; argument: string; id: string } | undefined {
  const count = rowCountOf(ask);
  return count === undefined ? undefined : { count, argument: ask.content.rows_key as string, id: `${ask.id}#rows` };
}

function workplaceOf({ content: { facts } }: Ask): (Workplace & { session: string }) | undefined {
  if (facts?.origin !== 'coding_agent') return undefined;
  const { client, folder, project, session } = facts;
  return { client, folder, project, session };
}

/** An entry of `pending_approvals`. The handlers that return it check its inferred type against `PendingAsk`. */
export function pendingView(infra: Pick<Infrastructure, 'link'>, ask: Ask) {
  const { content } = ask;
  const shown = content.arguments && withoutBase64(content.arguments);
  const hasFiles = content.has_packed_files || filesOfAsk(ask).length > 0;
  const view = {
    action_request_id: ask.id,
    type: ask.type,
    title: titleOf(ask),
    reason: content.reason ?? null,
    description: content.description,
    step: content.step,
    recipient_user_id: content.rules.approvers ? null : content.requested_by,
    tool_name: content.tool_name,
    server_label: content.server_label,
    destination: content.call?.destination,
    display_fields: summaryLines(ask)
      .slice(0, MAX_DISPLAY_FIELDS)
      .map(([label, value]) => [label, displayText(value)]),
    arguments: shown,
    shortened: content.packed_arguments || shown !== content.arguments ? shortenedNote(ask) : undefined,
    files: content.files?.flatMap((file) => factsOfFile(file) ?? []),
    preview: hasFiles ? `Fetch the id "${ask.id}#files" to preview its files.` : undefined,
    rows: rowsView(ask),
    change: changeOf(ask, false, PENDING_ROWS),
    rules: content.rule_ids,
    workplace: workplaceOf(ask),
    questions: content.questions ?? [],
    guarded: content.guarded || undefined,
    approvers: content.rules.approvers,
    quorum: content.rules.quorum,
    allow_self: content.rules.allow_self,
    editable: content.rules.editable && true,
    editable_fields: content.editable_fields,
    revision: content.revision,
    expires_at: ask.expires_at === null ? null : isoTime(ask.expires_at),
    url: askUrl(infra, ask),
  };
  return shortenable(view, ['arguments'], { shortened: shortenedNote(ask) }, { isCutLast: true });
}

/** The view of an ask in any state, including its decisions. */
export function askView(infra: Pick<Infrastructure, 'link'>, ask: Ask) {
  return {
    id: ask.id,
    ...pendingView(infra, ask),
    state: ask.state,
    session_id: ask.session_id,
    run_id: ask.run_id,
    subject: ask.content.subject,
    subject_id: ask.content.subject_id,
    requested_by: ask.content.requested_by,
    created_at: isoTime(ask.created_at),
    closed_at: ask.closed_at === null ? null : isoTime(ask.closed_at),
    decisions: ask.decisions.map(({ by, at, ...decision }) =>
      shortenable(
        {
          ...decision,
          by: actorLabel(by),
          key: by.key,
          via: by.via,
          direct: by.direct,
          route: by.route,
          at: isoTime(at),
        },
        ['edited_from'],
      ),
    ),
  };
}
