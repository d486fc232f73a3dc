import { html } from 'hono/html';
import { isEditableField } from '../../asks/ask-forms.ts';
import { argumentLines } from '../../asks/view.ts';
import { asText, isObject, type Json, type JsonObject, own, readJson, stringifyJson } from '../../core/json.ts';
import type { Markup } from './page.ts';
import { textArea } from './questions.ts';

// These can make text read otherwise than it is, or hide some of it.
const UNSEEN = /(?![\n\r\t\u200d])[\p{Cc}\p{Cf}]/gu;

function textOf(value: Json): string {
  return typeof value === 'string' ? value : stringifyJson(value, 2);
}

function visible(text: string): string {
  return text.replace(UNSEEN, (mark) => `⟨U+${mark.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}⟩`);
}

/** Values in full and as text. */
export function valueList(lines: readonly [string, Json][]): Markup {
  const rows = lines.map(
    ([key, value]) => html`<div><dt>${visible(key)}</dt><dd>${visible(textOf(value === '' ? '""' : value))}</dd></div>`,
  );
  return html`${rows.length > 0 && html`<dl>${rows}</dl>`}`;
}

/** A field for each argument that may be changed, and the rest as text. `sent` is what was typed before the form was refused. */
export function argumentFields(
  values: JsonObject,
  editable: readonly string[] | undefined,
  sent: JsonObject = {},
): Markup {
  const lines = argumentLines(values);
  const locked = valueList(lines.filter(([key]) => !isEditableField(key, editable)));
  const fields = lines
    .filter(([key]) => isEditableField(key, editable))
    .map(([key, value]) => {
      const name = `a.${key}`;
      const text = asText(own(sent, name) ?? textOf(value));
      const warning = visible(text) !== text && html`<p class="fault">It holds unseen characters: ${visible(text)}</p>`;
      return html`<div class="field"><label for="${name}">${visible(key)}</label>${warning}${textArea(name, text)}</div>`;
    });
  return html`${locked}${fields.length > 0 && html`<div class="exact"><p class="hint">You may correct these before you accept.</p>${fields}</div>`}`;
}

/** The arguments that the form changes, if any. What it leaves alone keeps its exact value and type. */
export function editsIn(values: JsonObject, sent: JsonObject): JsonObject | undefined {
  const edited = (key: string, value: Json = null): Json | undefined => {
    const text = own(sent, `a.${key}`);
    // This is what a browser makes of a text that nobody touches.
    const untouched = textOf(value).replace(/\r\n?/g, '\n').replaceAll('\0', '\ufffd');
    if (typeof text !== 'string' || text === untouched) return undefined;
    // Text in place of a list would pass for a list of one, so a slip in the brackets must be refused here.
    if (typeof value === 'object' && value !== null) return readJson(text, key);
    return typeof value === 'string' ? text : jsonOrText(text);
  };
  const changesIn = (
    group: JsonObject,
    edit: (name: string, value?: Json) => Json | undefined,
  ): JsonObject | undefined => {
    const changes = Object.entries(group)
      .map(([name, value]) => [name, edit(name, value)] as const)
      .filter(([, change]) => change !== undefined);
    return changes.length > 0 ? Object.fromEntries(changes) : undefined;
  };
  return changesIn(values, (key, value) => {
    if (!isObject(value) || Object.keys(value).length === 0) return edited(key, value);
    const changes = changesIn(value, (name, item) => edited(`${key}.${name}`, item));
    return changes && { ...value, ...changes };
  });
}

/** Whether the result suits its parameter is checked when the ask is decided. */
function jsonOrText(text: string): Json {
  try {
    return readJson(text, 'The value');
  } catch {
    return text;
  }
}
