// What the reader has chosen to see. It lives in the address, so that a link shows the same.
const listeners = [];
const parameters = () => new URLSearchParams(location.hash.slice(1));

export const place = {
  get: (name) => parameters().get(name),
  all: (name) => parameters().getAll(name),
  number(name) {
    const value = parseFloat(this.get(name));
    return Number.isFinite(value) && value > -6e10 && value < 2e11 ? value : null;
  },
  set(changes) {
    const all = parameters();
    for (const [name, value] of Object.entries(changes)) {
      all.delete(name);
      for (const each of [value ?? []].flat()) all.append(name, each);
    }
    // An empty fragment would scroll to the top.
    location.hash = all.size ? all : "all";
  },
  onChange: (listener) => listeners.push(listener),
};

addEventListener("hashchange", () => listeners.forEach((listener) => listener()));
