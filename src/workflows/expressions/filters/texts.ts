/** The filters that read text. Most are LiquidJS's own, with their input put right first. */
import { isUtf8 } from 'node:buffer';
import { toValue } from 'liquidjs';
import { readJson } from '../../../core/json.ts';
import type { Filter, Filters } from '../evaluation.ts';
import { textOf, writeJson } from '../text.ts';
import { filtersNamed, liquidFilter } from './liquid.ts';

/** Liquid's own filters write an object as "[object Object]", and run a list's items together. These get its JSON. */
const TAKING_JSON = `base64_encode capitalize cgi_escape downcase escape escape_once hmac_sha256 lstrip newline_to_br
  normalize_whitespace remove remove_first remove_last replace replace_first replace_last rstrip sha256 slugify squish
  strip strip_html strip_newlines truncate truncatewords upcase uri_escape url_encode xml_escape`;

function takingJson(name: string): Filter {
  const inLiquid = liquidFilter(name);
  const read = (value: unknown): unknown => (typeof value === 'object' && value !== null ? textOf(value) : value);
  return function (value, ...args) {
    return this.isLanguage1 ? inLiquid.call(this, value, ...args) : inLiquid.call(this, read(value), ...args.map(read));
  };
}

/** `append` and `prepend`, which have taken JSON in every language. */
function joining(name: string): Filter {
  const inLiquid = liquidFilter(name);
  return function (value, ...args) {
    return inLiquid.call(this, textOf(value), ...args.map(textOf));
  };
}

const decodeBase64 = liquidFilter('base64_decode');

export const TEXT_FILTERS: Filters = {
  ...filtersNamed(TAKING_JSON, takingJson),
  ...filtersNamed('append prepend', joining),
  ...filtersNamed('array_to_sentence_string number_of_words split url_decode', liquidFilter),
  // Liquid's own puts replacement characters in place of bytes that are not text, which ruins a file.
  base64_decode(value) {
    const text = decodeBase64.call(this, value);
    if (this.isLanguage1 || isUtf8(Buffer.from(textOf(value), 'base64'))) return text;
    throw new Error('the bytes are not UTF-8 text. Pass them on as {base64: …}');
  },
  json(value, indent) {
    return writeJson(toValue(value), this, typeof indent === 'number' ? indent : 0);
  },
  parse_json: (text) => readJson(String(text), 'The text'),
};
