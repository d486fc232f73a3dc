import type { LanguageModelV3Message, SharedV3ProviderMetadata } from '@ai-sdk/provider';
import type { ModelAnswer, ModelCall } from './request.ts';

/** Rules for a service that accepts a model's earlier reasoning only under conditions that the SDK does not handle. */
export interface ReasoningRules {
  /**
   * Sends `call` with only the reasoning that the service will accept, and annotates the answer with what later calls
   * need to know.
   */
  exchange(call: ModelCall, send: (call: ModelCall) => Promise<ModelAnswer>): Promise<ModelAnswer>;
  /** Matches the service's refusal of reasoning that was sent back. The call is then made once more without any. */
  refusal: RegExp;
}

/**
 * Our own annotation on a piece of reasoning. It is stored next to the SDK's metadata, and is never sent to the
 * service.
 */
type ReasoningNote = SharedV3ProviderMetadata[string];

export function withNote(answer: ModelAnswer, note: ReasoningNote): ModelAnswer {
  const content = answer.content.map((part) =>
    part.type === 'reasoning' ? { ...part, providerMetadata: { ...part.providerMetadata, countersign: note } } : part,
  );
  return { ...answer, content };
}

/** The note on a message's reasoning, or nothing where it has no reasoning. Format 1 stored reasoning without notes. */
export function noteOf(message: LanguageModelV3Message): ReasoningNote | undefined {
  const part = message.role === 'assistant' ? message.content.find(({ type }) => type === 'reasoning') : undefined;
  return part && (part.providerOptions?.countersign ?? {});
}

export function withoutReasoning(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  return { ...message, content: message.content.filter(({ type }) => type !== 'reasoning') };
}
