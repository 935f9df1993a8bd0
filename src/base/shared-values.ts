/** More than the nodes and label values of a large cluster. Forgetting costs only some sharing. */
const MOST_REMEMBERED = 20_000;

/**
 * Returns a function that gives equal texts one and the same value. Node names, host addresses and label values repeat
 * across thousands of pods, and each parsed copy would otherwise take memory of its own.
 */
export function sharedBy<Value>(make: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => {
    let value = known.get(text);
    if (value !== undefined) return value;
    if (known.size >= MOST_REMEMBERED) known.clear();
    known.set(text, (value = make(text)));
    return value;
  };
}
