/**
 * Reasoning in chat completions, which OpenAI's format does not define. DeepSeek writes it in `reasoning_content` and
 * requires it back there. Groq and Cerebras write it in `reasoning`, and refuse a message that has `reasoning_content`.
 * The SDK reads both and always sends the first, so we note which field the server used and answer in that one.
 */
import type { MetadataExtractor } from '@ai-sdk/openai-compatible';
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { noteOf, type ReasoningRules, withNote, withoutReasoning } from './reasoning.ts';

/** The provider name under which the SDK stores metadata from these servers. */
export const COMPATIBLE = 'compatible';

const FIELDS = ['reasoning_content', 'reasoning'] as const;

type Chunk = { choices?: { delta?: Record<string, unknown> }[] } | null;

/** Reports the field in which a reply's reasoning came. It is null for reasoning inside `content`, as Mistral sends it. */
export const reasoningField: MetadataExtractor = {
  extractMetadata: async () => undefined,
  createStreamExtractor() {
    let field: string | undefined;
    return {
      processChunk(chunk) {
        field ??= FIELDS.find((name) => (chunk as Chunk)?.choices?.[0]?.delta?.[name]);
      },
      buildMetadata: () => ({ [COMPATIBLE]: { field: field ?? null } }),
    };
  },
};

export const CHAT_REASONING: ReasoningRules = {
  async exchange(call, send) {
    const answer = await send({ ...call, prompt: call.prompt.map(restoreReasoningField) });
    return withNote(answer, { field: answer.metadata?.[COMPATIBLE]?.field });
  },
  refusal: /reasoning/,
};

function restoreReasoningField(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  // Gemini requires each tool call's signature to be sent back. The SDK stores it under our provider name, but reads it
  // from `google`.
  const content = message.content.map((part) => {
    const thoughtSignature = part.providerOptions?.[COMPATIBLE]?.thoughtSignature;
    return thoughtSignature ? { ...part, providerOptions: { google: { thoughtSignature } } } : part;
  });
  const { field = 'reasoning_content' } = noteOf(message) ?? {};
  if (field === 'reasoning_content') return { ...message, content };
  const reasoning = content.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  const providerOptions = field === 'reasoning' ? { openaiCompatible: { reasoning } } : undefined;
  return withoutReasoning({ ...message, content, providerOptions });
}
