import { findNamed } from '../../core/ids.ts';
import { matches, pageOf } from '../../core/page.ts';
import { pageSize } from '../call.ts';
import { defineResource } from '../handler.ts';
import { usableConnections } from './access.ts';
import { connectingHandlers } from './connecting.ts';
import { pickingHandlers } from './picking.ts';
import { connectionView } from './view.ts';

export const connectionHandlers = { ...connectingHandlers, ...pickingHandlers };

export const connectionResource = defineResource<'connection'>({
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
  item: async ({ id }, call) =>
    connectionView(findNamed(await usableConnections(call), id, call.space, 'connection'), call),
  views: {},
  usage: [],
  idOf: async (reference, call) => findNamed(await usableConnections(call), reference, call.space, 'connection').id,
});
