import type { connectionOperations } from '../../catalogue/connections.ts';
import { findNamed } from '../../core/ids.ts';
import { matches, pageOf } from '../../core/page.ts';
import { type Handlers, pageSize, type Resource, unknownView } from '../call.ts';
import { usableConnections } from './access.ts';
import { connectingHandlers } from './connecting.ts';
import { pickingHandlers } from './picking.ts';
import { connectionView } from './view.ts';

export const connectionHandlers: Handlers<typeof connectionOperations> = { ...connectingHandlers, ...pickingHandlers };

export const connectionResource: Resource = {
  async list({ search, parent, cursor }, call) {
    const app = parent === undefined ? undefined : await call.services.apps.find(call.space, parent);
    const found = (await usableConnections(call)).filter(
      (each) => (!app || each.app === app.key) && matches(search, each.name, each.app),
    );
    return pageOf(
      await Promise.all(found.map((connection) => connectionView(connection, call))),
      cursor,
      pageSize(call),
    );
  },
  async fetch({ id, view }, call) {
    if (view) throw unknownView(view, []);
    return connectionView(findNamed(await usableConnections(call), id, call.space, 'connection'), call);
  },
  idOf: async (reference, call) => findNamed(await usableConnections(call), reference, call.space, 'connection').id,
};
