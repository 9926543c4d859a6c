import { prepare } from "../vyre.js";

prepare("research", ({ search, ...args }) => {
  if (!search?.engine) return args;
  return { ...args, search: { ...search, url: search.url || null, key: search.key || null } };
});
