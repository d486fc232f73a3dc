import type { Picker } from '../../../src/catalogue/results/index.ts';

interface View {
  setMimeTypes(types?: string): View;
  setMode(mode: string): View;
}

interface Builder {
  addView(view: View): Builder;
  setOAuthToken(token: string): Builder;
  setDeveloperKey(key?: string): Builder;
  setAppId(id?: string): Builder;
  setCallback(callback: (result: { action: string; docs?: { id: string }[] }) => void): Builder;
  build(): { setVisible(isVisible: boolean): void };
}

declare const gapi: { load(name: string, options: { callback: () => void; onerror: () => void }): void };
declare const google: {
  picker: {
    PickerBuilder: new () => Builder;
    DocsView: new () => View;
    DocsViewMode: { LIST: string };
    Action: { PICKED: string; CANCEL: string };
  };
};

function load(): Promise<void> {
  return new Promise((resolve, reject) => {
    const onerror = (): void => reject(new Error("Google's picker did not load. Check your network, then try again."));
    const script = document.createElement('script');
    script.src = 'https://apis.google.com/js/api.js';
    script.addEventListener('load', () => gapi.load('picker', { callback: resolve, onerror }));
    script.addEventListener('error', onerror);
    document.head.append(script);
  });
}

/** The id of the file that the person picks, or nothing if they close the picker. */
export async function pickFromGoogle(settings: Picker): Promise<string | undefined> {
  await load();
  const { PickerBuilder, DocsView, DocsViewMode, Action } = google.picker;
  return new Promise((resolve) => {
    new PickerBuilder()
      .addView(new DocsView().setMimeTypes(settings.mime_types).setMode(DocsViewMode.LIST))
      .setOAuthToken(settings.access_token)
      .setDeveloperKey(settings.developer_key)
      .setAppId(settings.app_id)
      .setCallback(
        ({ action, docs }) => (action === Action.PICKED || action === Action.CANCEL) && resolve(docs?.[0]?.id),
      )
      .build()
      .setVisible(true);
  });
}
