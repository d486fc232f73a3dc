/**
 * The gateway gives an outside agent chosen actions and workflows as plain tools, under the same approvals as any other
 * caller. An admin decides what is offered (`offers.ts`), each offer becomes tools (`tools.ts`), and each call of a tool
 * is a run (`calls.ts`).
 */
import type { Infrastructure } from '../store/open.ts';
import { type CallDependencies, GatewayCalls } from './calls.ts';
import { Offers } from './offers.ts';
import { type GatewayToolDependencies, GatewayTools } from './tools.ts';

export class Gateway {
  readonly offers: Offers;
  readonly tools: GatewayTools;
  readonly calls: GatewayCalls;

  constructor(infra: Infrastructure, deps: CallDependencies & Omit<GatewayToolDependencies, 'offers'>) {
    this.offers = new Offers(infra);
    this.tools = new GatewayTools({ ...deps, offers: this.offers });
    this.calls = new GatewayCalls(infra, deps);
  }
}
