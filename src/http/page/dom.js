// Changes the page in place, so that focus, selections and clicks survive a refresh. Text is only ever set as text.

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/** @type {(selector: string, within?: ParentNode) => HTMLInputElement} */
export const input = (selector, within) => /** @type {HTMLInputElement} */ (find(selector, within));

/** @type {(selector: string, text: string, within?: ParentNode) => void} */
export function write(selector, text, within) {
  const element = find(selector, within);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives `list` one copy of `template` for each item. An item keeps its row for as long as it keeps its key.
 * @template T
 * @param {string} list
 * @param {string} template
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {(row: HTMLElement, item: T) => void} fill
 */
export function rows(list, template, items, keyOf, fill) {
  const parent = find(list);
  const blank = find("*", /** @type {HTMLTemplateElement} */ (find(template)).content);
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  const old = new Map([...parent.children].map((row) => [row.getAttribute("data-key"), row]));
  items.forEach((item, index) => {
    const row = /** @type {HTMLElement} */ (old.get(keyOf(item)) ?? document.importNode(blank, true));
    row.dataset.key = keyOf(item);
    fill(row, item);
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
  });
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
  // Moving a row takes the focus from it.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}
