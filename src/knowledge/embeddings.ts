import { z } from 'zod';
import type { AppContext } from '../apps/app.ts';
import type { Apps } from '../apps/apps.ts';
import { baseUrlOf, modelConnectionKey, providerOf } from '../apps/builtin/models/index.ts';
import type { Provider } from '../apps/builtin/models/providers.ts';
import { brokenReply, modelErrorFault } from '../apps/builtin/models/refusals.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Connection } from '../connections/connections.ts';
import { jsonOf } from '../connections/responses.ts';
import { Fault, isFault } from '../core/fault.ts';
import { asText } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';

export interface Embedder {
  model: string;
  /** One vector for each text, with a signed byte for each dimension. */
  embed(texts: string[]): Promise<Buffer[]>;
}

const numbers = z.array(z.number()).min(1);
const reply = z.union([
  z
    .object({ data: z.array(z.object({ index: z.number().default(0), embedding: numbers })) })
    .transform(({ data }) => data.sort((one, other) => one.index - other.index).map(({ embedding }) => embedding)),
  z
    .object({ embeddings: z.array(z.object({ values: numbers })) })
    .transform(({ embeddings }) => embeddings.map(({ values }) => values)),
]);

/** What stands for a passage of this document to the model. */
export function embeddedText(document: string, { heading, text }: { heading: string | null; text: string }): string {
  return `${heading ?? document}\n${text}`;
}

/** The model that a knowledge connection names, if any. Its owner's right to use it is checked each time. */
export async function embedderOf(
  { apps, appCaller }: { apps: Apps; appCaller: AppCaller },
  { space, ownerId, settings }: Connection,
): Promise<Embedder | undefined> {
  const { embeddingConnection, embeddingModel } = settings;
  if (!embeddingConnection && !embeddingModel) return undefined;
  if (!embeddingConnection || !embeddingModel)
    throw new Fault('invalid_settings', 'embeddingConnection and embeddingModel go together. Set both, or neither.');
  let key: string;
  try {
    key = modelConnectionKey(
      await apps.connections(space),
      { space, personId: ownerId ?? '' },
      asText(embeddingConnection),
    );
  } catch (error) {
    if (!isFault(error, 'not_found') && !isFault(error, 'wrong_connection')) throw error;
    // The cause would list the owner's private connections to whoever searches.
    throw new Fault(
      'invalid_settings',
      `embeddingConnection is "${asText(embeddingConnection)}", which is no model connection that the owner may use. Correct it, or clear it.`,
    );
  }
  const connected = await apps.bound(space, key);
  const provider = providerOf(connected.app.key) as Provider;
  if (provider.key === 'anthropic')
    throw new Fault('invalid_settings', 'Anthropic makes no embeddings. Name another model connection, or none.');
  const model = asText(embeddingModel);
  return {
    model,
    async embed(texts) {
      const vectors = await appCaller.call(connected, LIMITS.effectMs, (context) =>
        request(provider, context, model, texts),
      );
      return vectors.map(quantized);
    },
  };
}

async function request(provider: Provider, context: AppContext, model: string, texts: string[]): Promise<number[][]> {
  const [path, body] =
    provider.key === 'google'
      ? [
          `/models/${encodeURIComponent(model)}:batchEmbedContents`,
          { requests: texts.map((text) => ({ model: `models/${model}`, content: { parts: [{ text }] } })) },
        ]
      : ['/embeddings', { model, input: texts, encoding_format: 'float' }];
  const response = await context.send({
    method: 'POST',
    url: baseUrlOf(provider, context.connection.settings) + path,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
    isRead: true,
  });
  if (response.status !== 200) throw modelErrorFault(provider, response);
  const { data: vectors } = reply.safeParse(jsonOf(response));
  if (vectors?.length !== texts.length) throw brokenReply(provider, 'it does not hold one embedding for each text');
  return vectors;
}

/** Only a vector's direction counts. Bytes keep that well, in a quarter of the space that every search has to read. */
function quantized(vector: number[]): Buffer {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), Number.MIN_VALUE);
  return Buffer.from(Int8Array.from(vector, (value) => Math.round((value / largest) * 127)).buffer);
}
