"""bench/models/compare.py, beside stand-ins for Hugging Face's libraries."""

import argparse
import contextlib
import io
import os
import runpy
import sys
from unittest import mock

from programs import SOURCE, main
from tiny_models import BYTE_PAIRS, ExampleTest, change_json


class Comparison(ExampleTest):
    name = "generate"

    def test_token_ids_are_compared_without_the_encode_that_tokenizers_1_lacks(self):
        change_json(self.model / "tokenizer.json", "model", "merges", to=[])
        change_json(self.model / "tokenizer.json", "added_tokens", to=[])
        libraries = {name: mock.MagicMock() for name in ["numpy", "torch", "sentence_transformers", "transformers"]}
        libraries["tokenizers"] = mock.Mock(**{"Tokenizer.from_file.return_value": mock.Mock(spec=["compile"])})
        libraries["numpy"].abs().max.return_value = 0.0
        peer = libraries["transformers"].PreTrainedTokenizerFast.from_pretrained.return_value
        peer.chat_template = None
        libraries["transformers"].AutoModelForCausalLM.from_pretrained().eval().config.max_position_embeddings = 600
        peer.encode = lambda text: [BYTE_PAIRS.index("<s>"), *text.upper().encode()]

        with mock.patch.dict(sys.modules, libraries), mock.patch.dict(os.environ, self.environment, clear=True):
            script = runpy.run_path(SOURCE / "bench/models/compare.py")
            script["TEXTS"][:], script["PROMPTS"][:] = ["SAME É", "differs"], []
            comparison = script["Comparison"](argparse.Namespace(bin=self.program.parent, device="cpu"), self.folder)
            with contextlib.redirect_stdout(io.StringIO()) as report:
                comparison.generate(str(self.model))
        self.assertRegex(report.getvalue(), r"FAILS +generate's token ids: the same for 1 of 2 texts\n +'differs'")


if __name__ == "__main__":
    main()
