import { agentHandlers } from './agents/index.ts';
import { addedAppHandlers } from './apps/added-apps.ts';
import { browseHandlers } from './browse/index.ts';
import { connectionHandlers } from './connections/index.ts';
import { gatewayHandlers } from './gateway/index.ts';
import { mcpServerHandlers } from './gateway/mcp-servers.ts';
import { parameterHandlers } from './parameters/index.ts';
import { confirmationHandlers } from './people/confirmations.ts';
import { peopleHandlers } from './people/index.ts';
import { runHandlers } from './runs/index.ts';
import { upkeepHandlers } from './upkeep/index.ts';
import { workflowHandlers } from './workflows/index.ts';
import { triggerHandlers } from './workflows/triggers.ts';

export const HANDLERS = {
  ...browseHandlers,
  ...parameterHandlers,
  ...workflowHandlers,
  ...runHandlers,
  ...connectionHandlers,
  ...agentHandlers,
  ...triggerHandlers,
  ...addedAppHandlers,
  ...gatewayHandlers,
  ...mcpServerHandlers,
  ...peopleHandlers,
  ...confirmationHandlers,
  ...upkeepHandlers,
};
