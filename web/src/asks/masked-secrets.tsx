import type { ReactNode } from 'react';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Ask } from '../../../src/catalogue/results/index.ts';
import { hasMask } from '../../../src/core/secret-masks.ts';
import { call } from '../api/call.ts';
import { useAction } from '../api/queries.ts';
import { Failure } from '../ui/feedback.tsx';
import { Arguments } from '../ui/value.tsx';

/** Lets an approver see for themselves that a mask in a coding agent's call hides only a secret. */
export function MaskedSecrets({ ask }: { ask: Ask }): ReactNode {
  const reveal = useAction(() => call('fetch', { id: fetchId('ask', ask.id, 'secrets') }));
  if (!ask.workplace || !hasMask(ask.arguments)) return null;
  if (reveal.data) return <Arguments of={reveal.data.secrets} />;
  return (
    <div className="stack tight">
      <div className="row">
        <button type="button" className="button" disabled={reveal.isPending} onClick={() => reveal.mutate()}>
          Show what is masked
        </button>
      </div>
      <Failure error={reveal.error} />
    </div>
  );
}
