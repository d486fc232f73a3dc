// What the kinds of step that ask a person share.
import type { Answer, AskDraft } from '../asks/ask.ts';
import { checkAnswers, exampleAnswers, type Question } from '../asks/questions.ts';
import { Fault } from '../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, quote } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import { notAcceptedFault } from '../effects/effects.ts';
import { describeAsk, type ReplayedAnswer, replayAsk } from '../engine/replay/asks.ts';
import type { Replay } from '../engine/replay/replay.ts';
import { firstAsk } from '../store/journal/entries.ts';
import { approvalOf, continuesAfter } from '../workflows/ask.ts';
import type { AskDefinition } from '../workflows/definition.ts';
import type { RunContext } from './define.ts';

/**
 * Pauses the run until the ask is answered. It throws unless the answer is to accept, or is one after which the ask says
 * to continue. A mocked run asks nobody, and takes the answer from the mock.
 */
export async function askPerson(
  context: RunContext,
  ask: AskDefinition,
  questions?: () => Promise<Question[]>,
): Promise<Answer> {
  const { step, path, execution, frame } = context;
  const draft = async (): Promise<AskDraft> => {
    const {
      title = step.id,
      description,
      files,
      rules,
    } = await approvalOf(ask, await context.variables(), frame.version.bindings.connections);
    const type = questions ? 'human_input' : 'checkpoint';
    return { type, title, description, files, rules, step: path.text, questions: await questions?.() };
  };
  let answer: Answer;
  if (frame.mock) {
    const asked = await draft();
    execution.record({ path, status: 'begun', mocked: { would_ask: wouldAsk(asked) } });
    answer = mockAnswer(asked.questions ?? [], context.mocked);
  } else {
    // The templates are filled in only once, when the ask is raised.
    const asked = execution.records.ask(firstAsk(path)) ? undefined : await draft();
    if (asked) execution.record({ path, status: 'waiting' });
    answer = await execution.ask(firstAsk(path), () => asked as AskDraft);
  }
  return requireAccepted(ask, answer);
}

/** As `askPerson`, with the answer that an earlier run got. */
export async function replayAnswer(
  replay: Replay,
  context: RunContext,
  ask: AskDefinition,
  questions?: () => Promise<Question[]>,
): Promise<ReplayedAnswer> {
  const asked = describeAsk(ask, await approvalOf(ask, await context.variables(), {}));
  return requireAccepted(ask, await replayAsk(replay, context, asked, await questions?.()));
}

function requireAccepted<Given extends ReplayedAnswer>(ask: AskDefinition, answer: Given): Given {
  if (answer.decision === 'accepted' || continuesAfter(ask, answer.decision)) return answer;
  throw notAcceptedFault('It', answer);
}

/** The output shape of a step that gives what `askPerson` returns. */
export function answerShape(questions: readonly Question[]): Json {
  return { decision: '', by: '', reason: '', values: exampleAnswers(questions) };
}

/** What a mocked run shows of an ask. */
export function wouldAsk({ type, title, description, questions, rules }: AskDraft): JsonObject {
  return {
    type,
    title,
    description: description && shorten(description, 2_000),
    questions: questions && shorten(questions as Json[], 2_000),
    approvers: rules?.approvers,
    quorum: rules?.quorum,
    editable: rules?.editable || undefined,
  };
}

/** The answer to an action's approval, if the mock gives one that does not accept it in place of the action's output. */
export function mockedRefusal(given: Json | undefined): Answer | undefined {
  if (!isObject(given) || (given.decision !== 'rejected' && given.decision !== 'expired')) return undefined;
  return Object.keys(given).every((key) => ['decision', 'reason', 'by'].includes(key))
    ? mockAnswer([], given)
    : undefined;
}

/** A mocked ask is accepted with example answers, unless the mock gives `{decision, values}` or just the values. */
function mockAnswer(questions: readonly Question[], given: Json | undefined): Answer {
  const written = isObject(given) ? given : {};
  // A question may itself be named "reason" or "decision".
  const isAnswers = Object.keys(written).every((key) => questions.some(({ name }) => name === key));
  const {
    decision = 'accepted',
    reason = null,
    by = 'the mock',
    ...rest
  } = isAnswers ? ({ values: written } as JsonObject) : written;
  const values = isObject(rest.values) ? rest.values : rest;
  if (!['accepted', 'rejected', 'expired'].includes(asText(decision))) {
    throw new Fault(
      'invalid_answer',
      `The mocked decision is ${quote(decision)}. Give "accepted", "rejected" or "expired".`,
    );
  }
  return {
    decision: decision as Answer['decision'],
    by: asText(by),
    reason: reason === null ? null : asText(reason),
    values:
      decision === 'accepted'
        ? checkAnswers(questions, { ...exampleAnswers(questions), ...values }, 'The mocked answers')
        : {},
  };
}
