import { prepare } from "../vyre.js";

prepare("address", ({ way, ...args }) => args);
prepare("port", (args) => ({ ...args, public_port: args.port }));
