/** A column's name as words in lower case: `dueDate`, `due_date` and `Due date.` are all "due date". */
export function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[\s_-]+/g, ' ')
    .replace(/\.$/, '')
    .toLowerCase();
}
