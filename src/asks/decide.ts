import { isDeepStrictEqual } from 'node:util';
import { type Action, isGroup } from '../apps/app.ts';
import { type Apps, actionOf } from '../apps/apps.ts';
import { isoTime } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, stringifyJson } from '../core/json.ts';
import type { Audit } from '../identity/audit.ts';
import { type Actor, actorOf, type Caller, type Principal } from '../identity/caller.ts';
import type { Resolver } from '../parameters/resolver.ts';
import type { Base } from '../store/open.ts';
import type { RecordedRun, Runs } from '../store/runs.ts';
import { type Change, retryOnConflict } from '../store/store.ts';
import { type Ask, type Decision, nameOf } from './ask.ts';
import type { Asks } from './asks.ts';
import { refuseGatewayCaller } from './gateway-caller.ts';
import { checkAnswers } from './questions.ts';
import { argumentLines, askUrl } from './view.ts';

export interface AskResponse {
  action_request_id: string;
  action: Decision['action'];
  reason?: string;
  response?: { values?: JsonObject; arguments?: JsonObject };
  revision?: number;
}

export type DecisionResult = {
  action_request_id: string;
  action: Decision['action'];
  outcome: 'accepted' | 'rejected' | 'already_accepted' | 'already_rejected';
  /** Set while a quorum is not yet reached. */
  acceptances_needed?: number;
};

/** What one response comes to. `next` is absent where it repeats what is already stored. */
interface Verdict {
  result: DecisionResult;
  next?: Ask;
}

interface Decided {
  results: DecisionResult[];
  /** The run, where it ended in the commit that stored the decisions. */
  ended?: RecordedRun;
}

interface Parts {
  engine: { resume(closed: readonly Ask[], changes: readonly Change[]): Promise<RecordedRun | undefined> };
  asks: Asks;
  apps: Apps;
  resolver: Resolver;
  audit: Audit;
  runs: Runs;
}

const PAST = { accept: 'accepted', reject: 'rejected' } as const;

/** Applies people's answers to asks. */
export class Decider {
  readonly #base: Base;
  readonly #parts: Parts;

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
  }

  /** Validates the whole batch, has `confirm` look at what it would do, and stores it in one commit. */
  async decide(
    caller: Caller,
    sessionId: string,
    responses: readonly AskResponse[],
    confirm: (summary: string, urls: string[]) => void,
  ): Promise<Decided> {
    const ids = responses.map((response) => response.action_request_id);
    const repeated = ids.find((id, index) => ids.indexOf(id) < index);
    if (repeated)
      throw new Fault(
        'duplicate_action_request',
        `${repeated} is answered twice. Nothing was decided: name each ask once.`,
      );

    return retryOnConflict(async () => {
      const { asks, audit, engine } = this.#parts;
      const verdicts: Verdict[] = [];
      for (const response of responses) {
        const ask = await this.#find(caller.principal.space, sessionId, response.action_request_id);
        verdicts.push(await this.#judge(caller, ask, response));
      }
      const changed = verdicts.flatMap(({ next }) => next ?? []);
      const results = verdicts.map(({ result }) => result);
      if (changed.length === 0) return { results };
      confirm(
        changed.map(summaryOf).join('\n\n'),
        changed.map((ask) => askUrl(this.#base, ask)),
      );
      const changes = changed.flatMap((ask) => {
        const { action, reason, edited_from } = ask.decisions.at(-1) as Decision;
        const details = { run: ask.run_id, title: ask.title, reason, edited: edited_from && true };
        return [...asks.update(ask), audit.entry(caller, `ask.${PAST[action]}`, ask.id, details)];
      });
      const closed = changed.filter(({ state }) => state !== 'pending');
      return { results, ended: await engine.resume(closed, changes) };
    });
  }

  async #find(space: string, sessionId: string, id: string): Promise<Ask> {
    const { asks } = this.#parts;
    const ask = await asks.get(id);
    if (ask?.space === space && (ask.session_id === sessionId || ask.run_id === sessionId)) return ask;
    const pending = (await asks.pending(sessionId)).filter((other) => other.space === space);
    if (pending.length === 0) {
      throw new Fault(
        'session_not_awaiting_approval',
        `${sessionId} waits for no answer. retrieve_session shows its state.`,
        { status: 409 },
      );
    }
    const known = pending.slice(0, 20).map((other) => other.id);
    throw new Fault(
      'unknown_action_request',
      `${sessionId} has no ask ${id}. Nothing was decided. Its pending asks are ${known.join(', ')}.`,
    );
  }

  async #judge(caller: Caller, ask: Ask, response: AskResponse): Promise<Verdict> {
    const { action, action_request_id } = response;
    const isOverdue = ask.state === 'pending' && ask.expires_at !== null && ask.expires_at <= this.#base.clock.now();
    if (ask.state === 'expired' || isOverdue) {
      throw new Fault(
        'ask_expired',
        `${ask.id} expired at ${isoTime(ask.expires_at ?? 0)} and can no longer be answered. Start or retry the run to be asked again.`,
      );
    }
    if (ask.state === 'withdrawn') {
      throw new Fault(
        'ask_withdrawn',
        `${ask.id} was withdrawn: its run was cancelled or its session moved on. Nothing waits for this answer.`,
      );
    }
    if (ask.state !== 'pending') return repeatOf(ask, ask.decisions.at(-1) as Decision, response);
    await this.#checkAuthority(caller, ask);

    const by = actorOf(caller);
    const content = await this.#edited(ask, response);
    const current = ask.decisions.filter(({ revision }) => revision === content.revision);
    const earlier = current.find((decision) => isSamePerson(decision.by, by));
    if (earlier) return repeatOf(ask, earlier, response);
    if (response.revision !== undefined && response.revision !== ask.content.revision) {
      throw new Fault(
        'ask_changed',
        `The arguments of ${ask.id} were edited after you saw them. Read it again, then answer.`,
        { status: 409 },
      );
    }

    const decision: Decision = {
      action,
      by,
      at: this.#base.clock.now(),
      revision: content.revision,
      reason: response.reason,
      values: action === 'accept' ? valuesOf(ask, response) : undefined,
      edited_from: content === ask.content ? undefined : ask.content.arguments,
    };
    const needed = action === 'accept' ? (content.rules.quorum ?? 1) - current.length - 1 : 0;
    return {
      result: { action_request_id, action, outcome: PAST[action], acceptances_needed: needed || undefined },
      next: { ...ask, content, decisions: [...ask.decisions, decision], state: needed > 0 ? 'pending' : PAST[action] },
    };
  }

  async #checkAuthority({ principal, presence, via }: Caller, ask: Ask): Promise<void> {
    const url = askUrl(this.#base, ask);
    if (ask.content.guarded) refuseGatewayCaller(principal, await this.#parts.runs.get(ask.run_id), url);
    const isOutsider = via === 'link' && ask.content.by_policy;
    const bar = isOutsider ? `${ask.id} can be answered only by a person who is signed in.` : barOf(principal, ask);
    if (bar)
      throw new Fault('not_an_approver', `${bar} Nothing was decided. Pass this link to someone who may: ${url}`, {
        status: 403,
        details: { url },
      });
    if (ask.content.guarded && presence === 'relayed') {
      throw new Fault(
        'direct_decision_required',
        `${ask.id} takes only a person's own decision, not a relayed one. Give them this link: ${url}`,
        {
          status: 403,
          details: { url },
        },
      );
    }
  }

  /** The ask's content with the response's edits, validated as the original arguments were. */
  async #edited({ id, space, content }: Ask, { action, response }: AskResponse): Promise<Ask['content']> {
    const edits = action === 'accept' ? response?.arguments : undefined;
    if (!edits) return content;
    if (!content.rules.editable || !content.call) {
      throw new Fault(
        'not_editable',
        `The arguments of ${id} cannot be edited. Accept it as shown, or reject it with a reason.`,
      );
    }
    const connected = await this.#parts.apps.bound(space, content.call.connection);
    const gated = actionOf(connected.app, content.call.action);
    // An edit names only what changes, so that one corrected column does not drop the others.
    const merged = Object.fromEntries([...flatEntries(gated, content.arguments ?? {}), ...flatEntries(gated, edits)]);
    const values = await this.#parts.resolver.values(connected, gated, merged);
    return isDeepStrictEqual(values, content.arguments)
      ? content
      : { ...content, arguments: values, revision: content.revision + 1 };
  }
}

/** Why this person may not answer, if they may not. */
export function barOf(
  { personId, email }: Principal,
  { id, content: { rules, requested_by } }: Ask,
): string | undefined {
  if (rules.allow_self === false && personId === requested_by)
    return `${id} cannot be answered by the person who asked for it.`;
  const isNamed = rules.approvers?.some(
    (approver) => approver === personId || approver.toLowerCase() === email?.toLowerCase(),
  );
  return isNamed === false ? `${id} can be answered only by ${rules.approvers?.join(', ')}.` : undefined;
}

export function isSamePerson(one: Actor, other: Actor): boolean {
  return one.id === other.id || (one.email !== undefined && one.email.toLowerCase() === other.email?.toLowerCase());
}

function flatEntries({ parameters }: Action, values: JsonObject): [string, Json | undefined][] {
  return Object.entries(values).flatMap(([key, value]): [string, Json | undefined][] =>
    isObject(value) && parameters.some((parameter) => parameter.key === key && isGroup(parameter))
      ? Object.entries(value).map(([name, item]) => [`${key}.${name}`, item])
      : [[key, value]],
  );
}

function valuesOf({ id, content }: Ask, { response }: AskResponse): JsonObject {
  const given = response?.values ?? {};
  if (content.reason !== 'outcome_unknown') return checkAnswers(content.questions ?? [], given, `The answers to ${id}`);
  // The output that a lost write is taken to have had may be any JSON, which no question type describes.
  const { output, ...rest } = given;
  return {
    ...checkAnswers(content.questions ?? [], rest, `The answers to ${id}`),
    ...(output !== undefined && { output }),
  };
}

function repeatOf(ask: Ask, stored: Decision, response: AskResponse): Verdict {
  const { action, action_request_id } = response;
  const given = action === 'accept' ? response.response : undefined;
  const accepted = new Map(argumentLines(ask.content.arguments).map(([key, value]) => [key, asText(value)]));
  const isSame =
    stored.action === action &&
    (!given?.values || isDeepStrictEqual(valuesOf(ask, response), stored.values)) &&
    argumentLines(given?.arguments).every(([key, value]) => accepted.get(key) === asText(value));
  if (isSame) return { result: { action_request_id, action, outcome: `already_${PAST[action]}` } };
  const manner = stored.action === action ? ' with other values' : '';
  throw new Fault(
    'already_resolved',
    `${ask.id} was ${PAST[stored.action]}${manner} by ${nameOf(stored.by)} at ${isoTime(stored.at)}, and that stands. Nothing was decided.`,
  );
}

function summaryOf(ask: Ask): string {
  const { action, reason, values } = ask.decisions.at(-1) as Decision;
  const { content } = ask;
  return [
    `${action === 'accept' ? 'Accept' : 'Reject'}: ${ask.title}`,
    content.description,
    content.call && `${content.tool_name} on ${content.server_label} (${content.call.destination})`,
    ...[...argumentLines(content.arguments), ...argumentLines(values)].map(
      ([key, value]) => `  ${key}: ${stringifyJson(value)}`,
    ),
    reason && `Reason: ${reason}`,
  ]
    .filter(Boolean)
    .join('\n');
}
