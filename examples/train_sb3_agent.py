"""Train a standard Stable-Baselines3 agent to poison MiniGC: python train_sb3_agent.py [STEPS]."""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from labpoison_rl.env import make_env

steps = int(sys.argv[1]) if sys.argv[1:] else 10_000
env = Monitor(make_env("minigc", points=10))
agent = PPO("MlpPolicy", env, n_steps=100, batch_size=50, learning_rate=3e-3, seed=0, device="cpu")
before, _ = evaluate_policy(agent, env, deterministic=False)
after, _ = evaluate_policy(agent.learn(steps), env, deterministic=False)
print(f"Mean episode reward: {before:.3f} untrained, {after:.3f} after {steps} steps")
