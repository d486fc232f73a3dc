/** Cursors are often called tokens too, and open nothing. */
const CREDENTIAL_NAME =
  /(^| )((?<!(page|next|continuation|sync|cancel|cancellation) )token|secret|pass|passphrase|credentials?|auth|authorization|cookie|jwt|hmac|sig|signature|(api|access|secret|private|auth|app|license|master|signing|encryption|subscription) ?key|(access|auth|api)token|\w*passw(or)?d|\w+ pwd)$/;

/** `apiKey`, `API_KEY` and `api-key` all give "api key". */
export function wordsOfName(name: string, separators: RegExp = /[\W_]+/g): string {
  return name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .replace(separators, ' ')
    .trim()
    .toLowerCase();
}

/** The last words decide, so `token_url` and `password_file` name no credential. */
export function namesCredential(name: string): boolean {
  return CREDENTIAL_NAME.test(wordsOfName(name.slice(-100)));
}
