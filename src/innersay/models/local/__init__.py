"""Models whose weights are at hand.

A prompt goes down through these modules, and its result comes back up through the same ones.

1. `model`: `LocalModel` takes prompts under a condition, and refuses what `checks` finds wrong with them.
2. `rendering` turns each prompt into tokens. `template` writes the text, with the marks that `reasoning` knows, and
   `sites` finds the positions to read.
3. `readings`, `continuations`, `replies` and `gradients` turn the tokens into `jobs`, and later the jobs' results into
   activations, log-probabilities, texts and gradients. `interventions` adds the steering to each job.
4. `runner` answers what it can from the cache. The rest goes to an engine in this process, or to the engines of a
   `pool` of Ray workers (`cluster`, `worker`).
5. `engine` sends the jobs down the fastest path that is exact for the model: `tree_path` or `row_path`, and for
   gradients `backward`. A path cuts them into forward passes within the `limits`, and `sampling` picks each new token.
   The tree path is made of `tree`, `packs` and `attention`, and keeps keys and values between calls in `prefixes`.
6. `network` makes each forward pass, with hooks that add the interventions and take the activations.
   `shortcuts` leaves out the products that it can do without.

Beside that route, `hub`, `checkpoint` and `adapters` find and load the files, `kernels` picks the matrix product for
a CPU, `dtypes` the fastest type, and `doctor` checks the whole on the user's hardware.
"""
