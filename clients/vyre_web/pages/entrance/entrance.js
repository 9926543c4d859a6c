import { auth, createPasskey, onSubmit, read, usePasskey } from "../vyre.js";

const find = (id) => document.getElementById(id);

onSubmit("#sign-in", async () => {
  await auth("login", { credential: await usePasskey(await auth("login/options")) });
  location.reload();
});

onSubmit("#enrol", async (form) => {
  const { code, name } = read(form);
  const options = await auth("enrol/options", { code, name }).catch((error) => {
    form.elements.code.closest(".field").hidden &&= !error.message.startsWith("code:");
    throw error;
  });
  const credential = await createPasskey(options).catch((error) => {
    find("no-passkey").hidden = false;
    throw error;
  });
  const { recovery_code } = await auth("enrol", { code, credential });
  if (!recovery_code) return location.replace("/");
  history.replaceState(null, "", location.pathname);
  find("recovery-code").textContent = recovery_code;
  find("enrolling").hidden = true;
  find("enrolled").hidden = false;
  find("enrolled").querySelector("h1").focus();
});

onSubmit("#kept", () => location.replace("/"));

function takeCodeFromLink() {
  const code = find("enrol")?.elements.code;
  if (!code || !location.hash) return;
  code.value = location.hash.slice(1);
  code.closest(".field").hidden = true;
}

addEventListener("hashchange", takeCodeFromLink);
takeCodeFromLink();
