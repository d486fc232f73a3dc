import { definitionHandlers } from './fields.ts';
import { sessionHandlers } from './sessions.ts';

export { sessionOrAsksView } from './session-view.ts';
export { sessionResource } from './sessions.ts';
export { agentEditable, agentResource } from './source.ts';

export const agentHandlers = { ...sessionHandlers, ...definitionHandlers };
