// Posts and forms as Slack's blocks. Text goes into rich text elements, which Slack shows as they are: in them a mention or a
// link is an element of its own, and no characters make one.
import type { KnownBlock, PlainTextElement, RichTextBlock, RichTextElement, View } from '@slack/web-api';
import { stringifyJson } from '../../../core/json.ts';
import type { ChatForm, FormAnswer, FormField, Post } from '../../channel.ts';

type Values = Record<string, Record<string, FieldState | undefined> | undefined>;
type FieldState = {
  value?: string | null;
  selected_option?: { value: string } | null;
  selected_options?: { value: string }[];
};

const ANSWER = 'answer';
/** `chat.update` refuses a longer `text`. Its documentation says 4,000 characters, but it counts bytes. */
const SUMMARY_BYTES = 3_900;

/** Outside rich text, Slack reads `<…>` as a link or a mention, such as `<!channel>`. */
export function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

function plain(text: string): PlainTextElement {
  return { type: 'plain_text', text, emoji: false };
}

function paragraph(
  elements: RichTextElement[],
  type: 'rich_text_section' | 'rich_text_preformatted' = 'rich_text_section',
): RichTextBlock {
  return { type: 'rich_text', elements: [{ type, elements }] } as RichTextBlock;
}

/** The arguments of `chat.postMessage` and `chat.update`. `text` is what a notification shows. */
export function messageOf(
  { key, title, text, code, footer, url, buttons = [] }: Post,
  mentions: readonly string[] = [],
) {
  const mentioned = mentions.flatMap((user_id): RichTextElement[] => [
    { type: 'user', user_id },
    { type: 'text', text: ' ' },
  ]);
  const closing: RichTextElement[] = [];
  if (footer) closing.push({ type: 'text', text: `${footer} `, style: { italic: true } });
  if (url) closing.push({ type: 'link', url, text: 'Open in Countersign' });
  const blocks: KnownBlock[] = [];
  if (title) blocks.push(paragraph([{ type: 'text', text: title, style: { bold: true } }]));
  if (text) blocks.push(paragraph([...mentioned, { type: 'text', text }]));
  if (code) blocks.push(paragraph([{ type: 'text', text: code }], 'rich_text_preformatted'));
  if (closing.length > 0) blocks.push(paragraph(closing));
  for (const row of buttons)
    blocks.push({
      type: 'actions',
      elements: row.map(({ label, value, style }) => ({
        type: 'button',
        text: plain(label),
        action_id: value,
        value,
        style,
      })),
    });
  if (key && blocks[0]) blocks[0].block_id = key;
  // The cut may fall inside a character or an escape.
  const summary = Buffer.from(escaped([title, text, footer].filter(Boolean).join('\n')))
    .toString('utf8', 0, SUMMARY_BYTES)
    .replace(/&\w*$|\ufffd$/, '');
  return { text: summary, blocks, parse: 'none', link_names: false } as const;
}

export function viewOf({ press, title, submit, fields }: ChatForm): View {
  return {
    type: 'modal',
    // A title takes only 24 characters.
    title: plain('Countersign'),
    submit: plain(submit),
    private_metadata: stringifyJson(press),
    blocks: [paragraph([{ type: 'text', text: title || submit, style: { bold: true } }]), ...fields.map(inputOf)],
  };
}

function inputOf({ name, label, hint, isRequired, choices, takesSeveral, initial }: FormField): KnownBlock {
  const block = {
    type: 'input',
    block_id: name,
    label: plain(label),
    hint: hint ? plain(hint) : undefined,
    optional: !isRequired,
  } as const;
  if (!choices) {
    const initial_value = typeof initial === 'string' ? initial : undefined;
    return {
      ...block,
      element: { type: 'plain_text_input', action_id: ANSWER, multiline: initial_value?.includes('\n'), initial_value },
    };
  }
  const options = choices.map((choice, index) => ({ text: plain(choice), value: String(index) }));
  const chosen = options.filter((_, index) => Array.isArray(initial) && initial.includes(index));
  if (!takesSeveral)
    return { ...block, element: { type: 'static_select', action_id: ANSWER, options, initial_option: chosen[0] } };
  return {
    ...block,
    element: {
      type: 'multi_static_select',
      action_id: ANSWER,
      options,
      initial_options: chosen.length > 0 ? chosen : undefined,
    },
  };
}

/** Reads `view.state.values` of a form that `viewOf` made. */
export function answersIn(values: Values): Record<string, FormAnswer> {
  const answerOf = ({ value, selected_option, selected_options }: FieldState = {}): FormAnswer =>
    (selected_options ?? (selected_option && [selected_option]))?.map((option) => Number(option.value)) ?? value ?? '';
  return Object.fromEntries(Object.entries(values).map(([name, block]) => [name, answerOf(block?.[ANSWER])]));
}
