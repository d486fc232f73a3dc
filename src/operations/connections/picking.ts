import type { Option } from '../../apps/app.ts';
import { type ConnectedApp, oauthOf } from '../../apps/caller.ts';
import type { pickingOperations } from '../../catalogue/connections.ts';
import { Fault } from '../../core/fault.ts';
import { asText, type Json, quote } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { matches, pageOf } from '../../core/page.ts';
import { retryOnConflict } from '../../store/store.ts';
import type { Call } from '../call.ts';
import type { Handlers } from '../handler.ts';
import { findOwned } from './access.ts';

const MAX_PICKED = 1_000;

function pickable(connected: ConnectedApp, { services }: Call): Promise<readonly Option[]> {
  const { app } = connected;
  if (!app.pickable)
    throw new Fault('invalid_request', `${app.name} has no files to pick. Use the connection as it is.`);
  return services.appCaller.call(connected, LIMITS.lookupMs, app.pickable.bind(app));
}

/** The id comes from a browser, so the file is looked up in the account before it is granted. */
async function findFile(connected: ConnectedApp, id: Json, call: Call): Promise<Option> {
  const { picker } = connected.app;
  if (picker) return call.services.appCaller.call(connected, LIMITS.lookupMs, (context) => picker.find(context, id));
  const found = (await pickable(connected, call)).find((file) => asText(file.id) === asText(id));
  if (found) return found;
  throw new Fault('not_found', `"${connected.connection.name}" has no file ${quote(id)}. Pick one from its list.`);
}

function without(files: readonly Option[], id: Json): Option[] {
  return files.filter((file) => asText(file.id) !== asText(id));
}

export const pickingHandlers: Handlers<typeof pickingOperations> = {
  async list_pickable_files({ connection: reference, search, cursor }, call) {
    const connected = await findOwned(reference, call);
    const { app, connection } = connected;
    const about = { connection: connection.name, app: app.name, picked: connection.picked };
    const oauth = oauthOf(connected);
    if (app.picker && oauth) {
      // The service's picker runs in the owner's browser, and needs the token of the owner's own sign-in.
      const { access } = await call.services.connections.grants.tokens(connection, oauth);
      const picker = { ...app.picker.options(connection.settings), access_token: access };
      return { ...about, items: [], next_cursor: null, picker };
    }
    const files = (await pickable(connected, call)).filter(({ label }) => matches(search, label));
    return { ...about, ...pageOf(files, cursor) };
  },

  pick_file: ({ connection: reference, file: id }, call) =>
    retryOnConflict(async () => {
      const { store, connections, audit } = call.services;
      const connected = await findOwned(reference, call);
      const { connection } = connected;
      const file = await findFile(connected, id, call);
      // The newest file comes last, which is where resolve_parameters looks for it.
      const picked = [...without(connection.picked, file.id), file];
      if (picked.length > MAX_PICKED) {
        throw new Fault('too_large', `A connection holds at most ${MAX_PICKED} picked files. Withdraw one first.`);
      }
      await store.commit([
        ...connections.update(connection, { picked }),
        audit.entry(call.caller, 'connection.file_picked', connection.id, file),
      ]);
      return { picked };
    }),

  unpick_file: ({ connection: reference, file: id }, call) =>
    retryOnConflict(async () => {
      const { store, connections, audit } = call.services;
      const { connection } = await findOwned(reference, call);
      const picked = without(connection.picked, id);
      if (picked.length < connection.picked.length) {
        await store.commit([
          ...connections.update(connection, { picked }),
          audit.entry(call.caller, 'connection.file_unpicked', connection.id, { id }),
        ]);
      }
      return { picked };
    }),
};
