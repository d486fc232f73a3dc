import { html } from 'hono/html';
import type { Question } from '../../asks/questions.ts';
import type { Fault } from '../../core/fault.ts';
import { asText, isObject, type JsonObject, own } from '../../core/json.ts';
import type { Markup } from './page.ts';

/** A form as it was sent, and why it was refused. */
export interface Refused {
  fields: JsonObject;
  fault: Fault;
}

const YES_NO = [
  { value: true, label: 'Yes' },
  { value: false, label: 'No' },
];
const MOST_RADIOS = 5;

/** Keeps a question's name apart from those of the page's own fields. */
function fieldName({ name }: Question): string {
  return `q.${name}`;
}

/** The answers in a posted form, still to be checked. */
export function answersIn(questions: readonly Question[], fields: JsonObject): JsonObject {
  return Object.fromEntries(
    questions.map((question) => {
      const sent = own(fields, fieldName(question));
      return [question.name, question.type === 'multi_select' ? [sent ?? []].flat() : sent];
    }),
  );
}

/** What to say above a refused form. Faults of single answers stand beside them. */
export function summaryOf(refused: Refused | undefined): string | undefined {
  return refused?.fault.code === 'invalid_answer'
    ? 'Nothing was sent. Correct the marked answers.'
    : refused?.fault.message;
}

export function questionFields(questions: readonly Question[], refused?: Refused): Markup[] {
  const answers = refused && answersIn(questions, refused.fields);
  const faults = refused?.fault.code === 'invalid_answer' ? refused.fault.details?.fields : undefined;
  return questions.map((question) => {
    const answer = answers ? own(answers, question.name) : question.default;
    const fault = isObject(faults) ? own(faults, question.name) : undefined;
    return questionField(question, [answer ?? []].flat().map(asText), fault ? `This ${fault}` : undefined);
  });
}

/** HTML drops a line break that follows the opening tag, so one is put there to spare the text's own. */
export function textArea(name: string, text: string, attributes?: Markup): Markup {
  const rows = Math.min(text.split('\n').length, 12);
  return html`<textarea id="${name}" name="${name}" rows="${rows}" ${attributes}>\n${text}</textarea>`;
}

function questionField(question: Question, given: string[], fault: string | undefined): Markup {
  const { type, required, description } = question;
  const name = fieldName(question);
  const title = question.title ?? question.name.replaceAll('_', ' ').replace(/^./, (first) => first.toUpperCase());
  const label = html`${title}${!required && html` <span class="hint">(optional)</span>`}`;
  const notes = html`${description && html`<p class="hint prose" id="${name}.hint">${description}</p>`}${fault && html`<p class="fault" id="${name}.fault">${fault}</p>`}`;
  const noteIds = [description && `${name}.hint`, fault && `${name}.fault`].filter(Boolean).join(' ');
  const attributes = html`${required && type !== 'multi_select' && 'required'} aria-describedby="${noteIds}" aria-invalid="${String(Boolean(fault))}"`;
  const options = (type === 'boolean' ? YES_NO : (question.options ?? [])).map(({ value, label }) => ({
    value: asText(value),
    label,
    isChosen: given.includes(asText(value)),
  }));

  // A radio button cannot be unchosen, so an optional choice is a list with a blank entry.
  if (type === 'multi_select' || (required && options.length > 0 && options.length <= MOST_RADIOS)) {
    const kind = type === 'multi_select' ? 'checkbox' : 'radio';
    const choices = options.map(
      (option) =>
        html`<label class="choice"><input type="${kind}" name="${name}" value="${option.value}" ${option.isChosen && 'checked'} ${attributes}>${option.label}</label>`,
    );
    return html`<fieldset class="field"><legend>${label}</legend>${notes}${choices}</fieldset>`;
  }
  const entries = options.map(
    (option) => html`<option value="${option.value}" ${option.isChosen && 'selected'}>${option.label}</option>`,
  );
  const control =
    entries.length > 0
      ? html`<select id="${name}" name="${name}" ${attributes}><option value="" label=" "></option>${entries}</select>`
      : typedInput(question, name, given[0] ?? '', attributes);
  return html`<div class="field"><label for="${name}">${label}</label>${notes}${control}</div>`;
}

/** A browser blanks a number or a date that it cannot read, so such a value is shown as plain text. */
function typedInput({ type, min, max }: Question, name: string, text: string, attributes: Markup): Markup {
  if (type === 'text') return textArea(name, text, attributes);
  const readable = type === 'date' ? /^(\d{4}-\d{2}-\d{2})?$/ : /^(-?\d+(\.\d+)?)?$/;
  const kind = type === 'email' ? type : !readable.test(text) ? 'text' : type === 'date' ? type : 'number';
  // A browser counts whole steps from `min`.
  const least = type === 'integer' && min !== undefined ? Math.ceil(min) : min;
  const bounds = html`${least !== undefined && html`min="${least}"`} ${max !== undefined && html`max="${max}"`}`;
  return html`<input id="${name}" name="${name}" type="${kind}" ${type === 'number' && html`step="any"`} ${bounds} value="${text}" ${attributes}>`;
}
