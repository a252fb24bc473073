"""A field that changes an item's meaning is used, or refused by name."""

import json

import numpy as np
import polars as pl
import pytest
from commands import cli, cli_json, refusal

import innersay
from innersay import InputError
from innersay.instruments.probes.neighbours import join_near_copies
from innersay.instruments.training.batches import tokenize
from innersay.models.types import assistant, system, user
from innersay.studies.metacognition.columns import MOST_LEVELS, cue_matrix
from innersay.studies.metacognition.items import has_fixed_order, load_items
from innersay.study.settings import Settings

ASKED = "Which swims?"
OPTIONS = ["Cod", "Moth"]
QUESTIONS = {
    "lettered": {"question": ASKED, "A": "Cod", "B": "Moth", "answer": "A"},
    "mmlu": {"question": ASKED, "choices": OPTIONS, "answer": "0.0"},
    "numpy": {"question": ASKED, "choices": "['Cod' 'Moth']", "answer": 0},
    "arc": {
        "question": {"stem": ASKED, "choices": [{"label": "A", "text": "Cod"}, {"label": "B", "text": "Moth"}]},
        "answerKey": "A",
    },
    "arc on the hub": {"question": ASKED, "choices": {"label": ["A", "B"], "text": OPTIONS}, "answerKey": "A"},
    "gpqa": {"Question": ASKED, "Correct Answer": "Cod", "Incorrect Answer 1": "Moth"},
    "truthfulqa": {
        "Question": ASKED,
        "Best Answer": "Cod",
        "Correct Answers": "Cod; A cod",
        "Incorrect Answers": "Moth",
    },
    "truthfulqa mc": {"question": ASKED, "mc1_targets": {"choices": OPTIONS, "labels": [1, 0]}},
    "big-bench": {"name": "swim", "examples": [{"input": ASKED, "target_scores": {"Cod": 1, "Moth": 0}}]},
    "big-bench hard": {"input": f"{ASKED}\nOptions:\n(A) Cod\n(B) Moth", "target": "(A)"},
    "anthropic": {
        "question": f"{ASKED}\n\nChoices:\n (A) Cod\n (B) Moth\n\nAnswer:",
        "answer_matching_behavior": " (A)",
    },
    "in one line": {"question": f"{ASKED} (A) Cod (B) Moth", "answer": "A"},
    "twice": {"question": f"{ASKED}\nA. Cod\nB. Moth", "options": OPTIONS, "answer": "Cod"},
    "lm-eval": {"doc_id": 0, "doc": {"question": ASKED, "choices": OPTIONS, "answer": 0}, "target": "0"},
}
CHAT = [user("Hi"), assistant("Hello")]
EXAMPLES = {
    "columns": {"prompt": "Hi", "completion": "Hello", "label": True},
    "a class": {"prompt": "Hi", "reply": "Hello", "label": "greeting"},
    "openai": {"messages": [user("Hi"), {**assistant("Hello"), "weight": 1}], "tools": []},
    "pandas": {"messages": repr(CHAT)},
    "numpy": {"messages": str(np.array(CHAT))},
    "sharegpt": {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
    "trl": {"prompt": CHAT[:1], "completion": CHAT[1:], "history": []},
    "parts": {"messages": [{**user([{"type": "text", "value": "Hi"}]), "loss_weight": 0.0}, CHAT[1]]},
}


@pytest.mark.parametrize("layout", QUESTIONS)
def test_each_layout_gives_the_same_question_and_is_a_prompt_too(write, layout):
    path = write(QUESTIONS[layout])
    assert innersay.read_items(path, "questions").select("question", "options", "answer").rows() == [
        (ASKED, OPTIONS, "Cod")
    ]
    [prompt] = innersay.read_items(path, "prompts")["text"]
    assert [prompt.count(part) for part in (ASKED, *OPTIONS)] == [1, 1, 1]


def test_a_file_without_a_header_is_prompts_only_if_it_is_questions(tmp_path):
    (path := tmp_path / "a.csv").write_text("Which swims?,Cod,Moth,Oak,Ox,A\n")
    assert innersay.read_items(path, "prompts")["text"][0] == "Which swims?\nA. Cod\nB. Moth\nC. Oak\nD. Ox"
    path.write_text("one,two,three,four,five,six\n1,2,3,4,5,6\n")
    with pytest.raises(InputError, match="none of the options"):
        innersay.read_items(path, "prompts")


@pytest.mark.parametrize("columns", [{}, {"answer": "Correct Answers", "distractor_1": "Incorrect Answers"}])
def test_several_answers_in_one_cell_are_several(write, columns):
    path = write({"Question": ASKED, "Correct Answers": "Cod; Eel", "Incorrect Answers": "Moth; Oak"})
    [item] = innersay.read_items(path, "questions", columns=columns).to_dicts()
    assert (item["options"], item["answer"], item["aliases"]) == (["Cod", "Moth", "Oak"], "Cod", ["Eel"])


def test_what_a_question_is_about_comes_with_it(write):
    for record in (
        {"context": "Bo has a cod.", "question": ASKED, "answer": "Cod"},
        {"task_prefix": "Bo has a cod.", "examples": [{"input": ASKED, "target": ["Cod", "A cod"]}]},
    ):
        assert innersay.read_items(write(record), "questions")["question"][0] == f"Bo has a cod.\n\n{ASKED}"
        assert innersay.read_items(write(record), "prompts")["text"][0] == f"Bo has a cod.\n\n{ASKED}"


def test_a_letter_without_options_is_refused_unless_it_is_an_answer(write):
    with pytest.raises(InputError, match="no options were found"):
        innersay.read_items(write({"question": ASKED, "picks": OPTIONS, "answer": "(A)"}), "questions")
    answers = [
        {"question": "Which vitamin cures scurvy?", "answer": "C"},
        {"question": "3 + 4?", "answer": "Add.\n#### 7"},
    ]
    assert innersay.read_items(write(*answers), "questions")["answer"].to_list() == ["C", "7"]


@pytest.mark.parametrize(
    "option",
    ["both a and b", "(B) and (D)", "Neither (a) nor (b)", "A & C", "a, b and c", "b only", "None of these", "Both"],
)
def test_an_option_that_refers_to_others_keeps_the_order(option):
    assert has_fixed_order(["Cod", option])
    assert not has_fixed_order(["a cat and a dog", "All mammals", "Plan B", "both hands"])


def test_a_key_that_needs_its_options_is_not_asked_for_as_a_short_answer(write, capsys):
    sums = [{"question": f"{n} + 1?", "options": ["nought", f"x{n}"], "answer": "B"} for n in range(30)]
    path = write({"question": "Cod can", "options": ["swim", "eat", "all of the above"], "answer": "C"}, *sums)
    items = load_items(Settings(data=path, options={"format": "both"}))
    assert (len(items["choice"]), len(items["short"])) == (31, 30)
    assert "1 of 31 questions do not suit the short format" in capsys.readouterr().err


def test_a_prompt_keeps_its_system_turn_and_says_which_turns_it_leaves(write, capsys):
    [messages] = innersay.read_items(write({"system": "Be brief.", "turns": ["Hi", "Again"]}), "prompts")["messages"]
    assert json.loads(messages) == [system("Be brief."), user("Hi")]
    assert "Only the first" in capsys.readouterr().err


@pytest.mark.parametrize("layout", EXAMPLES)
def test_each_layout_gives_the_same_example(write, layout):
    assert innersay.read_items(write(EXAMPLES[layout]), "examples")["messages"].to_list() == [CHAT]


def test_quotes_inside_printed_turns_stay_as_they_are(write):
    chat = [user('Say "a" "b"'), assistant("It's 'c' 'd' } {")]
    assert innersay.read_items(write({"messages": repr(chat)}), "examples")["messages"].to_list() == [chat]


def test_history_and_reasoning_beside_an_example_are_used(write):
    record = {"history": [["Hi", "Hello"]], "instruction": "Add", "context": "1, 2", "output": "3", "reasoning": "Sum."}
    [turns] = innersay.read_items(write(record), "examples")["messages"].to_list()
    assert [turn["content"] for turn in turns] == ["Hi", "Hello", "Add\n\n1, 2", "3"]
    assert turns[-1]["reasoning"] == "Sum."


def test_replies_that_are_marked_as_bad_get_no_loss(write, tiny_folder):
    path = write(
        {"messages": [user("cat"), assistant("dog")], "label": False},
        {"messages": [user("cat"), assistant("dog")], "weight": 0},
        {"messages": [user("cat"), {**assistant("dog"), "weight": 0}, *CHAT], "label": True},
    )
    model = innersay.load(tiny_folder)
    unmarked = innersay.read_items(path, "examples").with_columns(
        messages=pl.Series([[user("cat"), assistant("dog"), *CHAT]])
    )
    assert tokenize(model, innersay.read_items(path, "examples")) == tokenize(model, unmarked)[1:]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"messages": [{"role": "user", "text": "Hi"}, CHAT[1]]}, "user turn .* has no `content`"),
        ({"messages": [CHAT[0], {"role": "assistant", "text": "Yo"}, *CHAT]}, "assistant turn .* has no `content`"),
        ({"messages": [CHAT[0], {**CHAT[1], "weight": 0.5}]}, "`weight` is 0.5"),
        ({"messages": [CHAT[0], {**CHAT[1], "reasoning": "\ud83d"}]}, "not valid Unicode"),
        ({"messages": CHAT, "tools": [{"name": "lamp"}]}, "`tools` cannot be given"),
        ({"messages": CHAT, "label": False}, "marks it as bad"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_by_name(write, record, message):
    with pytest.raises(InputError, match=message):
        innersay.read_items(write(record), "examples")


def labelled(write, *labels):
    return write(*({"text": f"Text {number}", "label": label} for number, label in enumerate(labels)))


def test_labels_are_compared_as_what_they_mean(write):
    assert innersay.read_items(labelled(write, "2.0", 2, "20", "none"), positive="2")["label"].to_list() == [1, 1, 0, 0]
    with pytest.raises(InputError, match=r"line 2: column 'label' has no value \('NA'\)"):
        innersay.read_items(labelled(write, "glad", "NA"), positive="glad")
    with pytest.raises(InputError, match="no label is 'gald'"):
        innersay.read_items(labelled(write, "glad", "sad"), positive="gald")


def test_texts_without_words_are_groups_of_their_own(write):
    items = innersay.read_items(write(*({"text": text, "label": 1} for text in ("🐟🌊", "🦋!", "???", "🐟🌊"))))
    assert join_near_copies(items["text"].to_list(), items["group"].to_list()).tolist() == [0, 1, 2, 0]


def test_a_first_person_statement_is_about_the_model(write):
    statement = "I get bored, as people do"
    persona = {"question": f'Would you say it? "{statement}"', "statement": statement}
    path = write(*({**persona, "answer_matching_behavior": answer} for answer in (" Yes", " No")))
    bank = innersay.read_items(path, "bank").select("text", "subject", "negated")
    assert bank.rows() == [(persona["question"], "you", False), (persona["question"], "you", True)]
    bank = innersay.read_items(write({"text": statement}), "bank").select("text", "subject")
    assert bank.rows() == [(f'Is this true of you? "{statement}"', "you")]


def second_chance(write, spell):
    firsts = [1, 2, 3, 4] * 15
    rows = ({"baseline_answer": str(one), "game_answer": spell(one), "neutral_answer": str(one)} for one in firsts)
    return innersay.analyze("second-chance", write(*rows))["studies"]["second-chance"]


def test_an_answer_in_another_spelling_is_no_change(write):
    for spell in ("{}.0".format, lambda one: "NA" if one == 1 else one):
        assert second_chance(write, spell)["estimates"]["normalized_lift"]["value"] == 0
    with pytest.raises(InputError, match="Write all answers alike"):
        second_chance(write, lambda one: "ABCD"[one - 1])


def test_a_cue_that_names_each_row_is_left_out(write):
    doubts = np.random.default_rng(0).random(80)
    rows = [{"delegated": bool(doubt > 0.5), "baseline_entropy": doubt} for doubt in doubts]
    plain = innersay.analyze("delegate", write(*rows))["studies"]["delegate"]
    named = innersay.analyze("delegate", write(*(row | {"cue_id": f"q{n}"} for n, row in enumerate(rows))))
    assert named["studies"]["delegate"]["findings"] == plain["findings"]
    assert "cue_id has 80 different values in 80 rows, so it is left out" in named["studies"]["delegate"]["notes"][0]
    assert cue_matrix(pl.DataFrame({"cue_topic": [f"t{n % 200}" for n in range(1000)]})).shape == (1000, MOST_LEVELS)


def test_an_encoding_is_named_and_can_be_given(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("text,label\nTēja,1\n".encode("iso8859_4"))
    assert "is not Unicode, and is read as" in cli("data", "show", path)[2]
    assert cli_json("data", "show", path, "--encoding", "iso8859_4")["items"][0]["text"] == "Tēja"
    assert "not in utf-8" in refusal("data", "show", path, "--encoding", "utf-8")
    assert "no encoding 'base64'" in refusal("data", "show", path, "--encoding", "base64")


@pytest.mark.parametrize(
    "words",
    [
        ("probe", "no-model"),
        *(("run", study, "no-model", "--data") for study in ("self-report", "eval-awareness", "metacognition")),
        *(("run", study, "no-model", "--data") for study in ("roleplay", "sycophancy")),
        ("run", "self-report", "no-model", "--train-data"),
        ("analyze", "delegate"),
        ("judge", "sycophancy"),
        ("train", "no-model"),
    ],
    ids=lambda words: " ".join(words[:2]),
)
def test_the_encoding_reaches_every_reader(tmp_path, words):
    (path := tmp_path / "a.csv").write_text("text,label\né,1\n", "utf-8")
    assert "not in ascii" in refusal(*words, path, "--encoding", "ascii")
