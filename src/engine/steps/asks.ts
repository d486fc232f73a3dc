import type { Answer, AskDraft, AskRules } from '../../asks/ask.ts';
import { checkAnswers, exampleAnswers, isOneAddress, type Question } from '../../asks/questions.ts';
import { Fault } from '../../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, own, quote } from '../../core/json.ts';
import { shorten } from '../../core/shorten.ts';
import { type Approval, refusal } from '../../effects/effects.ts';
import { fill } from '../../parameters/given.ts';
import { firstAsk } from '../../store/journal/entries.ts';
import type { Path } from '../../store/journal/path.ts';
import type { AskDefinition, Bindings, Step } from '../../workflows/definition.ts';
import { type Frame, mockedFor, type StepHandlers } from '../frame.ts';

/** An ask as it is written, with its templates filled in and its connections bound. */
export function approvalOf(ask: AskDefinition, variables: object, connections: Bindings['connections']): Approval {
  const text = (given: AskDefinition['title']): string | undefined =>
    given === undefined ? undefined : asText(fill(given, variables));
  const rules: AskRules = { ...ask.rules };
  rules.notify = notifyOf(ask, connections);
  if (ask.approvers !== undefined) rules.approvers = approversOf(fill(ask.approvers, variables), rules.quorum);
  return { title: text(ask.title), description: text(ask.description), rules };
}

/** The keys of the connections that an ask names under `notify`. */
export function notifyOf({ rules }: AskDefinition, connections: Bindings['connections']): string[] | undefined {
  return rules.notify?.flatMap((name) => own(connections, name) ?? []);
}

function approversOf(value: Json, quorum = 1): string[] {
  const names = [value].flat(2);
  const texts = names.map((name) => (typeof name === 'string' ? name.trim() : ''));
  const approvers = [...new Map(texts.map((name) => [name.toLowerCase(), name])).values()];
  const canAnswer = (name: string): boolean => (name.includes('@') ? isOneAddress(name) : /^\S+$/.test(name));
  if (approvers.every(canAnswer) && approvers.length >= quorum) return approvers;
  throw new Fault(
    'template_error',
    `approvers came to ${quote(value)}, and the ask needs ${quorum} or more different addresses, one to an item. Correct the data or the template.`,
  );
}

/** Whether the workflow goes on after an ask that ended this way. */
export function allows({ onReject, onExpire }: AskDefinition, decision: string): boolean {
  return (decision === 'rejected' && onReject === 'continue') || (decision === 'expired' && onExpire === 'continue');
}

/** What a mocked run shows of an ask. */
export function wouldAsk({ type, title, description, questions, rules }: AskDraft): JsonObject {
  return {
    type,
    title,
    description: description && shorten(description, 2_000),
    questions: questions && shorten(questions as Json[], 2_000),
    approvers: rules?.approvers,
  };
}

/** An item of data as an option: a plain value, or an object with `value` and perhaps `label`. */
function optionOf(item: Json): { value: Json; label: string } {
  const { value = item, label } = isObject(item) ? item : ({} as JsonObject);
  return { value, label: asText(label ?? value) };
}

/** An option whose template gave a list stands for each of its items. */
function withPlainOptions(question: Question): Question {
  const options = question.options?.flatMap(({ value, label }) =>
    typeof value === 'object' ? [value].flat().map(optionOf) : { value, label: asText(label) },
  );
  if (!options) return question;
  if (options.length > 0 && options.every(({ value }) => typeof value !== 'object')) return { ...question, options };
  throw new Fault(
    'template_error',
    `The options of ${question.name} came to ${quote(options.map(({ value }) => value))}, and must be one or more, each a plain value or {value, label}. Correct the data or the template.`,
  );
}

async function askStep(step: Step<'checkpoint' | 'human_input'>, frame: Frame, path: Path): Promise<Json> {
  const { execution, variables, version, mock } = frame;
  const draft = (): AskDraft => {
    const { title = step.id, description, rules } = approvalOf(step.ask, variables, version.bindings.connections);
    const questions =
      step.kind === 'human_input' ? (fill(step.shown, variables) as Question[]).map(withPlainOptions) : undefined;
    return { type: step.kind, title, description, rules, step: path.text, questions };
  };
  let answer: Answer;
  if (mock) {
    const asked = draft();
    execution.record({
      path,
      status: 'begun',
      mocked: { would_ask: wouldAsk(asked) },
    });
    answer = pretendAnswer(asked.questions ?? [], mockedFor(mock, step, path));
  } else {
    if (!execution.records.ask(firstAsk(path))) execution.record({ path, status: 'waiting' });
    answer = await execution.ask(firstAsk(path), draft);
  }
  if (answer.decision === 'accepted' || allows(step.ask, answer.decision)) return answer;
  throw refusal('It', answer);
}

/** A mocked ask is accepted with example answers, unless the mock gives `{decision, values}` or just the values. */
function pretendAnswer(questions: readonly Question[], given: Json | undefined): Answer {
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

export const askSteps: Pick<StepHandlers, 'checkpoint' | 'human_input'> = { checkpoint: askStep, human_input: askStep };
