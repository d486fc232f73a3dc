import type { Capability } from '../apps/app.ts';
import type { Json } from '../core/json.ts';
import type { Resolution } from '../parameters/resolution.ts';
import type { Resolver } from '../parameters/resolver.ts';

/** An example of what an action or trigger gives with these parameters, in the form of `Capability.output`. */
export async function outputShape(
  { output = null, outputFields }: Capability,
  resolution: Resolution,
  { lookups }: Resolver,
): Promise<Json> {
  if (typeof output !== 'function') return output;
  return output(
    outputFields
      ? await lookups.fields(outputFields, resolution.lookupRequest(outputFields))
      : resolution.fields.map(({ field }) => field),
  );
}
