/// <reference no-default-lib="true" />
/// <reference lib="dom" />
/// <reference lib="esnext" />
import { byId, sayProblem } from "./dom.js";
import { contents, Remote } from "./remote.js";
import { watchSource } from "./source.js";
import { watchTraining } from "./training.js";
import { offerModel, watchTyping } from "./typing.js";

watchSource();
watchTraining();
watchTyping();
if (contents.saved) {
  // A board of its own, which is never run, so that training leaves this model as it is.
  const remote = new Remote();
  remote.call("load", contents.saved).then(
    () => offerModel("saved", remote),
    (error) => sayProblem(byId("surprise", HTMLElement), error),
  );
}
