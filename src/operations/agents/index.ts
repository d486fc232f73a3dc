import { definitionHandlers } from './fields.ts';
import { sessionHandlers } from './sessions.ts';

export { agentResource } from './resource.ts';
export { sessionOrAsksView } from './session-view.ts';
export { sessionResource } from './sessions.ts';

export const agentHandlers = { ...sessionHandlers, ...definitionHandlers };
