"""Fine-tune a language model by GRPO: a reply's reward is the search's chance of winning after its move. Needs trl."""

import torch
import tyro
from datasets import Dataset
from transformers import pipeline
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from chupate.arena import dataset, rate
from chupate.envs import action_name, prompt, read_move


def reward(completions, action_mask, action_values, **_):
    moves = (read_move(reply[0]["content"], mask) for reply, mask in zip(completions, action_mask, strict=True))
    return [0.0 if move is None else values[move] for move, values in zip(moves, action_values, strict=True)]


def main(model="Qwen/Qwen2.5-0.5B-Instruct", games=1000, sft=100, grpo=500, rated=300, short=False, out="grpo"):
    """Take `sft` supervised steps on ppo's moves, then `grpo` steps. `short` keeps a prompt's last paragraph alone."""

    def chat(text, role="user"):
        return [{"role": role, "content": text.rpartition("\n\n")[2] if short else text}]

    class Player:
        def act(self, observation, action_mask, history):
            return self.act_batch([observation], [action_mask], [history])[0]

        def act_batch(self, observations, action_masks, histories):
            replies = writer([chat(prompt(history)) for history in histories], max_new_tokens=16, do_sample=False)
            return map(read_move, (reply["generated_text"][-1]["content"] for (reply,) in replies), action_masks)

    def report(stage):
        rating = rate(Player(), games=rated, seed=1, on_illegal="random")  # the data's deals are those of seed 0
        illegal = rating.result.standings[0].illegal
        print(f"{stage}: {illegal} of {rating.choices} answers are illegal. Gain {rating.gain:.3f}, in {rating.ci95}")

    writer, gpu = pipeline("text-generation", model, dtype=torch.float32, batch_size=8), torch.cuda.is_available()
    dataset(["ppo"], games=games, out=f"{out}/games.parquet", text=True, judge="search-v1-64", overwrite=True)
    rows = Dataset.from_parquet(f"{out}/games.parquet").map(lambda row: {"prompt": chat(row["prompt"])})
    answered = rows.map(lambda row: {"completion": chat(f"Move: {action_name(row['action'])}", "assistant")})
    both = {"output_dir": out, "save_strategy": "no", "bf16": gpu, "activation_checkpointing": gpu}
    report("Before")
    config = SFTConfig(max_steps=sft, learning_rate=1e-4, max_length=None, **both)
    SFTTrainer(writer.model, config, train_dataset=answered).train()
    report("After the supervised start")
    config = GRPOConfig(max_steps=grpo, learning_rate=1e-5, num_generations=4, max_completion_length=16, **both)
    (trainer := GRPOTrainer(writer.model, reward, config, train_dataset=rows)).train()
    trainer.save_model()
    report("After GRPO")


if __name__ == "__main__":
    tyro.cli(main)
